package embedded

// fifo is a queue that gives its memory back as it empties.
type fifo[T any] struct {
	items []T
	head  int
	burst int // how many it held when it last did so, as the next burst is likely to be alike
}

func (f *fifo[T]) len() int  { return len(f.items) - f.head }
func (f *fifo[T]) first() *T { return &f.items[f.head] }
func (f *fifo[T]) all() []T  { return f.items[f.head:] }

func (f *fifo[T]) push(item T) {
	if f.items == nil {
		f.items = make([]T, 0, f.burst+f.burst/4)
	} else if len(f.items) == cap(f.items) && f.head > 0 { // let append move only what is left
		f.items, f.head = f.all(), 0
	}
	f.items = append(f.items, item)
}

func (f *fifo[T]) pop() T {
	var zero T
	item := f.items[f.head]
	f.items[f.head] = zero
	f.head++
	if f.len() == 0 {
		f.items, f.head, f.burst = f.items[:0], 0, min(f.head, 1024)
		if cap(f.items) > 64 {
			f.items = nil
		}
	}
	return item
}
