package worker

import "sync"

// modest is the memory that a job may always have.
const modest = 32 << 20

// room is the memory that running jobs share. When they outgrow it, the largest has to leave.
type room struct {
	size int64

	mu      sync.Mutex
	tenants map[*tenant]struct{}
}

// tenant is a job in the room.
type tenant struct {
	bytes  int64         // that its worker holds
	notice chan struct{} // closed when it has to leave
}

func (r *room) enter(t *tenant) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.tenants[t] = struct{}{}
}

// weigh notes what t holds now, in the room or not.
func (r *room) weigh(t *tenant, bytes int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	t.bytes = bytes
	for total, largest := r.survey(); total > r.size && largest != nil; total, largest = r.survey() {
		delete(r.tenants, largest)
		close(largest.notice)
	}
}

// leave reports whether the worker of t should end: it holds much, and so does another.
func (r *room) leave(t *tenant) (inTheWay bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.tenants, t)
	_, largest := r.survey()
	return t.bytes > modest && largest != nil
}

// survey finds no largest if all are modest.
func (r *room) survey() (total int64, largest *tenant) {
	most := int64(modest)
	for t := range r.tenants {
		if total += t.bytes; t.bytes > most {
			largest, most = t, t.bytes
		}
	}
	return total, largest
}
