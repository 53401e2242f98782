package adaptertest

// Bell wakes those who wait for a change to something that a lock guards. Its
// methods need that lock. The zero value is ready.
type Bell struct{ next chan struct{} }

// Next returns a channel that the next Ring closes.
func (b *Bell) Next() <-chan struct{} {
	if b.next == nil {
		b.next = make(chan struct{})
	}
	return b.next
}

// Ring wakes all who wait.
func (b *Bell) Ring() {
	if b.next != nil {
		close(b.next)
		b.next = nil
	}
}
