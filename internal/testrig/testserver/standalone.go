package testserver

import (
	"context"
	"errors"
)

type standalone struct{}

func (standalone) size() int { return 1 }

func (standalone) form(ctx context.Context, d *Deployment, ports []int) error {
	return d.addDataNode(ctx, ports[0], "")
}

func (standalone) observers(d *Deployment) []*Node { return d.nodes }

func (standalone) view(_ context.Context, _ *Deployment, observer *Node) ([]shard, error) {
	return onlyShard(observer, nil), nil
}

func (standalone) checkSettled(context.Context, *Node) error { return nil }

func (standalone) requestFailover(context.Context, *Deployment, *Node, bool) error {
	return errors.New("a standalone server has no replica")
}
