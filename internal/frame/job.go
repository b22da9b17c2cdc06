package frame

import "sync"

// A Job is work that a handler has deferred. It can end before the handler
// does, and nobody hears of it if the handler fails.
type Job struct {
	mu      sync.Mutex
	ended   bool
	err     error
	watcher func(error)
}

// End reports the job's result. Only the first call counts.
func (j *Job) End(err error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.ended {
		return
	}
	j.ended, j.err = true, err
	if j.watcher != nil {
		j.watcher(err)
	}
}

// Watch has the job's result passed to watcher, at once if it has ended.
func (j *Job) Watch(watcher func(error)) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.watcher = watcher
	if j.ended {
		watcher(j.err)
	}
}
