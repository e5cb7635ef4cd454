package proxy

import (
	"sync/atomic"
	"time"

	"github.com/Shopify/toxiproxy/v2/toxics"
)

const gateType = "gate"

func init() { toxics.Register(gateType, new(gate)) }

// condition is the state of a network until over is closed.
type condition struct {
	delay                    time.Duration
	dropReplies, partitioned bool
	over                     chan struct{}
}

// gate is a toxic that stays on its links and follows the network's condition.
// The stock toxics would have to be added to live links, which waits under the
// proxy's lock for a link whose client may just have hung up.
type gate struct {
	condition *atomic.Pointer[condition]
	replies   bool
}

// GetBufferSize keeps a delay from also limiting the bandwidth.
func (*gate) GetBufferSize() int { return 1024 }

// Pipe carries one direction of one connection.
func (g *gate) Pipe(stub *toxics.ToxicStub) {
	defer stub.Close()
	lost := false
	for chunk := range stub.Input {
		now := g.condition.Load()
		for ; now.partitioned; now = g.condition.Load() {
			<-now.over
		}
		switch {
		case !g.replies:
			stub.Output <- chunk
		case now.dropReplies:
			lost = true
		case lost:
			stub.Close()
		default:
			time.Sleep(time.Until(chunk.Timestamp.Add(now.delay)))
			stub.Output <- chunk
		}
	}
}
