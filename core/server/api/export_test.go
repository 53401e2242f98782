package api

// Endpoints returns each call's pattern and the status of its success.
func Endpoints() map[string]int {
	calls := map[string]int{}
	for _, e := range endpoints() {
		calls[e.pattern] = e.status
	}
	return calls
}
