package child

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// Descendants returns the ids of the processes that p has started, and so on. It needs Linux.
func (p *Process) Descendants() []int {
	children := map[int][]int{}
	procs, _ := filepath.Glob("/proc/[0-9]*")
	for _, proc := range procs {
		pid, _ := strconv.Atoi(filepath.Base(proc))
		parent := procField(pid, "status", "PPid")
		children[parent] = append(children[parent], pid)
	}
	found := children[p.Pid()]
	for i := 0; i < len(found); i++ {
		found = append(found, children[found[i]]...)
	}
	return found
}

// MemoryMB is the proportional set size of the process and its descendants. It needs Linux.
func (p *Process) MemoryMB() float64 {
	kb := 0
	for _, pid := range append(p.Descendants(), p.Pid()) {
		kb += procField(pid, "smaps_rollup", "Pss")
	}
	return float64(kb) / 1024
}

// procField is a number in a file of /proc/<pid>, or 0 if that process has gone.
func procField(pid int, file, name string) int {
	text, _ := os.ReadFile(filepath.Join("/proc", strconv.Itoa(pid), file))
	_, rest, found := strings.Cut(string(text), "\n"+name+":")
	if !found {
		return 0
	}
	n, _ := strconv.Atoi(strings.Fields(rest)[0])
	return n
}
