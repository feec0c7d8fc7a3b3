package holders

// Container is a Python variable or attribute, with the host memory that it keeps alive.
type Container struct {
	Path Path `cbor:"path"`
	// Bytes and Objects count Python's small objects, which do not come from malloc.
	Bytes   int64 `cbor:"bytes,omitempty"`
	Objects int64 `cbor:"objects,omitempty"`
	// Nodes counts the nodes of autograd graphs. Their memory does come from malloc.
	Nodes int64 `cbor:"nodes,omitempty"`
}

// MaxContainers is how many of the largest a walk reports.
const MaxContainers = 64

// Weight is about how much host memory the container keeps alive.
func (c *Container) Weight() int64 { return c.Bytes + c.Nodes*NodeBytes }

// NodeBytes is about the size of a node of an autograd graph.
const NodeBytes = 512

// IsBounded reports whether a recording may have the container.
func (c *Container) IsBounded() bool {
	const most = 1 << 48
	return (&Holding{Path: c.Path}).IsBounded() && uint64(c.Bytes|c.Objects|c.Nodes) < most
}
