package guard

// UnavailableError says that this machine cannot confine a program, so nothing was run.
type UnavailableError struct {
	Cause, Fix string
}

func (e *UnavailableError) Error() string {
	return "nothing was run, because " + e.Cause + ". " + e.Fix
}
