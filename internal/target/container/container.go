// Package container tells which control group, container and pod a process is in.
package container

import (
	"os"
	"regexp"
	"strings"

	"github.com/prometheus/procfs"
)

// Identity is empty for a process that is in no container.
type Identity struct{ Container, Pod, Namespace string }

// logFolder is where the kubelet keeps a link named POD_NAMESPACE_CONTAINER-ID.log
// for each container. Reading that needs no access to the cluster.
const logFolder = "/var/log/containers"

// Of returns a process's identity. It has names if the kubelet provides them, and IDs otherwise.
func Of(pid uint32) Identity { return identify(groupsOf(pid), logFolder) }

var (
	containerID = regexp.MustCompile(`[/:-]([0-9a-f]{64})(\.scope)?(/|$)`)
	// systemd's driver writes a UID with underscores. A static pod's has no separators.
	podUID  = regexp.MustCompile(`[/-]pod([0-9a-f][0-9a-f_-]{31,35})`)
	logName = regexp.MustCompile(`^([^_]+)_([^_]+)_(.+)-([0-9a-f]{64})\.log$`)
)

// shortID is the length of an ID as docker ps and crictl show it.
const shortID = 12

func identify(groups []string, logs string) Identity {
	for _, group := range groups {
		// With one container inside another, the inner one is last.
		found := containerID.FindAllStringSubmatch(strings.ReplaceAll(group, "/", "//"), -1)
		if found == nil {
			continue
		}
		id := found[len(found)-1][1]
		links, _ := os.ReadDir(logs)
		for _, link := range links {
			if name := logName.FindStringSubmatch(link.Name()); name != nil && name[4] == id {
				return Identity{Container: name[3], Pod: name[1], Namespace: name[2]}
			}
		}
		identity := Identity{Container: id[:shortID]}
		if uid := podUID.FindStringSubmatch(group); uid != nil {
			identity.Pod = strings.ReplaceAll(uid[1], "_", "-")
		}
		return identity
	}
	return Identity{}
}

// groupsOf returns a process's path in each hierarchy.
func groupsOf(pid uint32) (paths []string) {
	if process, err := procfs.NewProc(int(pid)); err == nil {
		groups, _ := process.Cgroups()
		for _, group := range groups {
			paths = append(paths, group.Path)
		}
	}
	return paths
}
