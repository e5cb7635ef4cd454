package conn

import (
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"

	"github.com/redis/rueidis"

	"github.com/fencecache/fencecache/internal/lib/keys"
)

// Topology is the kind of Redis deployment.
type Topology string

// The topologies. Unknown lasts until a server has answered.
const (
	Unknown    Topology = "unknown"
	Standalone Topology = "standalone"
	Cluster    Topology = "cluster"
	Sentinel   Topology = "sentinel"
)

var errWrongURL = errors.New("the URL does not fit this server")

func (p *Pool) askUnknown(s *socket, addr string) (answer, error) {
	protocol := "3"
	if p.option.AlwaysRESP2 {
		protocol = "2"
	}
	hello, err := s.send(p.timeout, 0, s.command("HELLO", protocol))[0].AsMap()
	if err != nil {
		return answer{}, err
	}
	field := hello["mode"]
	switch mode, _ := field.ToString(); {
	case mode == string(Cluster):
		return p.askCluster(s, addr)
	case mode == string(Sentinel):
		return answer{}, fmt.Errorf("%w: it is a Sentinel, so add master_set=NAME", errWrongURL)
	case len(p.option.InitAddress) > 1:
		return answer{}, fmt.Errorf("%w: several addresses need a Cluster, or Sentinels and master_set=NAME", errWrongURL)
	}
	return answer{topology: Standalone, addresses: everywhere(addr)}, nil
}

func (p *Pool) askCluster(s *socket, addr string) (answer, error) {
	results := s.send(p.timeout, 0, s.command("CLUSTER", "INFO"), s.command("CLUSTER", "SLOTS"))
	info, errInfo := results[0].ToString()
	ranges, errSlots := results[1].ToArray()
	if err := errors.Join(errInfo, errSlots); err != nil {
		return answer{}, err
	}
	a := answer{topology: Cluster, addresses: &addresses{}}
	for line := range strings.Lines(info) {
		if epoch, ok := strings.CutPrefix(strings.TrimSpace(line), "cluster_current_epoch:"); ok {
			a.epoch, _ = strconv.ParseInt(epoch, 10, 64)
		}
	}
	for i := range ranges {
		if err := a.addRange(&ranges[i], addr); err != nil {
			return answer{}, err
		}
	}
	if len(a.peers) == 0 {
		return answer{}, errNoPrimary
	}
	return a, nil
}

// addRange reads one row of CLUSTER SLOTS: first slot, last slot, primary, replicas.
func (a *answer) addRange(row *rueidis.RedisMessage, namedBy string) error {
	fields, err := row.ToArray()
	if err != nil || len(fields) < 3 {
		return errUnexpectedReply
	}
	primary := len(a.peers)
	for _, member := range fields[2:] {
		endpoint, err := member.ToArray()
		if err != nil || len(endpoint) < 2 {
			return errUnexpectedReply
		}
		host, _ := endpoint[0].ToString()
		port, _ := endpoint[1].AsInt64()
		a.peers = append(a.peers, joinAddress(host, strconv.FormatInt(port, 10), namedBy))
	}
	first, _ := fields[0].AsInt64()
	last, _ := fields[1].AsInt64()
	for shard := range a.addresses {
		if slot := int64(keys.Slot(keys.Shard(shard))); first <= slot && slot <= last {
			a.addresses[shard] = a.peers[primary]
		}
	}
	return nil
}

func (p *Pool) askSentinel(s *socket, name string) (answer, error) {
	// During a failover GET-MASTER-ADDR-BY-NAME names the new primary first.
	results := s.send(p.timeout, 0,
		s.command("SENTINEL", "MASTER", name),
		s.command("SENTINEL", "GET-MASTER-ADDR-BY-NAME", name),
		s.command("SENTINEL", "SENTINELS", name))
	master, err := results[0].AsStrMap()
	if err != nil {
		return answer{}, fmt.Errorf("asking Sentinel for %q: %w", name, err)
	}
	primary, err := results[1].AsStrSlice()
	if err != nil || len(primary) != 2 {
		return answer{}, errors.Join(errUnexpectedReply, err)
	}
	a := answer{topology: Sentinel, addresses: everywhere(net.JoinHostPort(primary[0], primary[1]))}
	a.epoch, _ = strconv.ParseInt(master["config-epoch"], 10, 64)
	others, _ := results[2].ToArray()
	for i := range others {
		if other, err := others[i].AsStrMap(); err == nil {
			a.peers = append(a.peers, net.JoinHostPort(other["ip"], other["port"]))
		}
	}
	return a, nil
}
