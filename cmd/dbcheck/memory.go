package main

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// memoryMB is the proportional set size of the server and its descendants. It needs Linux.
func (s *server) memoryMB() float64 {
	children := map[int][]int{}
	procs, _ := filepath.Glob("/proc/[0-9]*")
	for _, proc := range procs {
		pid, _ := strconv.Atoi(filepath.Base(proc))
		parent := procField(pid, "status", "PPid")
		children[parent] = append(children[parent], pid)
	}
	kb := 0
	for open := []int{s.proc.Pid()}; len(open) > 0; open = append(open[1:], children[open[0]]...) {
		kb += procField(open[0], "smaps_rollup", "Pss")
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
