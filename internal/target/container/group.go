package container

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/prometheus/procfs"
)

// Group is a control group's path within its hierarchy.
type Group string

// FindGroup takes a group's folder, or its path as /proc/PID/cgroup gives it.
func FindGroup(path string) (Group, error) {
	mounts, err := procfs.GetMounts()
	if err != nil {
		return "", fmt.Errorf("cannot list the control groups: %w", err)
	}
	return findGroup(path, mounts)
}

func findGroup(path string, mounts []*procfs.MountInfo) (Group, error) {
	clean := filepath.Join("/", path)
	for _, m := range mounts {
		if m.FSType != "cgroup" && m.FSType != "cgroup2" {
			continue
		}
		inner := clean
		if isWithin(clean, m.MountPoint) {
			inner = strings.TrimPrefix(clean, m.MountPoint)
		}
		if _, err := os.Stat(filepath.Join(m.MountPoint, inner, "cgroup.procs")); err != nil {
			continue
		}
		// /proc gives paths from our namespace's root, and does not say where that is.
		if isWithin(m.Root, "/..") {
			return "", fmt.Errorf("cannot find the processes of %s from inside a cgroup namespace; "+
				"run the agent in the host's cgroup namespace, or use --match", path)
		}
		return Group(filepath.Join(m.Root, inner)), nil
	}
	return "", fmt.Errorf("there is no control group %s; name a folder under /sys/fs/cgroup, or a path from /proc/PID/cgroup", path)
}

// Has reports whether a process is in the group, or in one below it.
func (g Group) Has(pid uint32) bool {
	return slices.ContainsFunc(groupsOf(pid), func(path string) bool { return isWithin(path, string(g)) })
}

func isWithin(path, folder string) bool {
	return strings.HasPrefix(path+"/", strings.TrimSuffix(folder, "/")+"/")
}
