package event

// The names of the labels that describe an arena, its cached bytes, and a request that an allocator could not serve.
const (
	// StreamLabel is the stream whose requests the arena serves: "default", or the process's own number for it. It is absent if that is not known.
	StreamLabel = "stream"
	// PoolLabel is the private pool that the arena belongs to: GraphPool or UserPool, and the process's own number for it.
	PoolLabel = "pool"
	// MissLabel is a Miss.
	MissLabel = "cache_miss"
)

// A value of PoolLabel begins with one of these.
const (
	GraphPool = "graph-"
	UserPool  = "mempool-"
)

// Miss says why a request was not served from the cache, although enough was cached. Recordings store these words.
type Miss string

// The misses.
const (
	// SmallPieces: no cached piece was large enough.
	SmallPieces Miss = "small_pieces"
	// OtherStream and OtherPool: only those had a piece that was large enough, or enough in all.
	OtherStream Miss = "other_stream"
	OtherPool   Miss = "other_pool"
	// Deferred: the request's own stream and pool had a piece that fit, so its reuse was being deferred.
	Deferred Miss = "deferred"
	// Oversize: the same, but the piece was larger than the request. It was deferred, or too large to be split.
	Oversize Miss = "oversize"
	// PassedOver: there was a piece that fit, and its stream or that of the request is not known.
	PassedOver Miss = "passed_over"
)
