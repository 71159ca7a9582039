package sink

// Foreseer is a Sink that can get the next batch ready while it waits for its server.
type Foreseer interface {
	// Foresee may be called before a Write, with the batch that is to follow that one.
	// The sink reads it during that Write only, and stores none of it.
	Foresee(next []Record)
}
