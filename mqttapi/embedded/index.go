package embedded

import (
	"slices"
	"strings"
	"sync/atomic"
)

// node is one level of the tree of subscriptions. Unlike mochi's, a lookup allocates nothing,
// and "a/+/#" matches "a/b", as it does for the retained documents.
type node struct {
	children  map[string]*node
	one, rest *node // "+" and "#"
	groups    []*group
}

// group holds the subscriptions to one filter that have the same share name, or none.
type group struct {
	share   string
	members []*subscription
	turn    atomic.Uint32 // of a shared group
}

func (n *node) child(level string) *node {
	switch level {
	case "+":
		return n.one
	case "#":
		return n.rest
	}
	return n.children[level]
}

func (n *node) setChild(level string, child *node) {
	switch {
	case level == "+":
		n.one = child
	case level == "#":
		n.rest = child
	case child == nil:
		delete(n.children, level)
	case n.children == nil:
		n.children = map[string]*node{level: child}
	default:
		n.children[level] = child
	}
}

func (n *node) group(share string) int {
	return slices.IndexFunc(n.groups, func(g *group) bool { return g.share == share })
}

func (n *node) add(sub *subscription) {
	share, filter := splitShare(sub.Filter)
	for level := range strings.SplitSeq(filter, "/") {
		if n.child(level) == nil {
			n.setChild(level, &node{})
		}
		n = n.child(level)
	}
	if n.group(share) < 0 {
		n.groups = append(n.groups, &group{share: share})
	}
	g := n.groups[n.group(share)]
	sub.place = len(g.members)
	g.members = append(g.members, sub)
}

func (n *node) remove(sub *subscription) {
	share, filter := splitShare(sub.Filter)
	n.removeAt(strings.Split(filter, "/"), share, sub)
}

func (n *node) removeAt(levels []string, share string, sub *subscription) {
	if len(levels) > 0 {
		child := n.child(levels[0])
		child.removeAt(levels[1:], share, sub)
		if len(child.groups) == 0 && len(child.children) == 0 && child.one == nil && child.rest == nil {
			n.setChild(levels[0], nil)
		}
		return
	}
	at := n.group(share)
	g := n.groups[at]
	last := len(g.members) - 1
	g.members[sub.place] = g.members[last]
	g.members[sub.place].place = sub.place
	g.members = slices.Delete(g.members, last, last+1)
	if last == 0 {
		n.groups = slices.Delete(n.groups, at, at+1)
	}
}

// match appends the groups whose filters match topic.
func (n *node) match(found []*group, topic string) []*group {
	return n.matchLevels(found, topic, !isSystemTopic(topic))
}

func (n *node) matchLevels(found []*group, topic string, wildcards bool) []*group {
	level, rest, more := strings.Cut(topic, "/")
	next := [2]*node{n.children[level]}
	if wildcards {
		found, next[1] = n.rest.appendGroups(found), n.one
	}
	for _, child := range next {
		switch {
		case child == nil:
		case more:
			found = child.matchLevels(found, rest, true)
		default:
			found = child.rest.appendGroups(child.appendGroups(found))
		}
	}
	return found
}

func (n *node) appendGroups(found []*group) []*group {
	if n == nil {
		return found
	}
	return append(found, n.groups...)
}

// isSystemTopic reports whether filters that start with a wildcard pass over topic.
func isSystemTopic(topic string) bool { return strings.HasPrefix(topic, "$") }

// splitShare takes "$share/<name>/" off a filter.
func splitShare(filter string) (share, rest string) {
	if named, ok := strings.CutPrefix(filter, "$share/"); ok {
		share, rest, _ = strings.Cut(named, "/")
		return share, rest
	}
	return "", filter
}
