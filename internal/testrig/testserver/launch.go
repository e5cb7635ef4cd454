package testserver

import (
	"context"
	"fmt"
	"slices"

	"github.com/fencecache/fencecache/testdata"
)

const tlsConf = `port 0
tls-port %[1]d
tls-cert-file %[2]s/cert.pem
tls-key-file %[2]s/key.pem
tls-ca-cert-file %[2]s/cert.pem
tls-auth-clients no
tls-replication yes
tls-cluster yes
`

// launchContainer starts a node on each port, and has the topology join them up.
func (d *Deployment) launchContainer(ctx context.Context, ports []int) (err error) {
	spec := containerSpec{image: engines[d.Options.Engine].image, ports: ports, hostNetwork: d.Options.HostNetwork}
	if d.container, err = startContainer(ctx, spec); err != nil {
		return err
	}
	d.onClose(d.container.close)

	files := map[string]string{"users.acl": d.Options.aclFile()}
	if d.cert != nil {
		files["cert.pem"], files["key.pem"] = string(d.cert.certPEM), string(d.cert.keyPEM)
	}
	for name, content := range files {
		if err := d.container.writeFile(ctx, name, content); err != nil {
			return err
		}
	}
	return d.topology.form(ctx, d, ports)
}

// addDataNode starts a server that holds data, with extra lines of configuration.
func (d *Deployment) addDataNode(ctx context.Context, port int, extra string) error {
	conf := testdata.ServerConf + extra + fmt.Sprintf("aclfile users.acl\ndbfilename %d.rdb\nmasteruser %s\nmasterauth %s\n",
		port, admin.user, admin.password)
	proc, err := d.newProcess(ctx, port, conf, d.Options.Args...)
	if err != nil {
		return err
	}
	node := d.newNode(port, proc, admin)
	d.nodes = append(d.nodes, node)
	return node.Start(ctx)
}

// newProcess writes a server's configuration file. Sentinels rewrite these files, so a node that restarts keeps its role.
func (d *Deployment) newProcess(ctx context.Context, port int, conf string, args ...string) (*containerProcess, error) {
	conf += fmt.Sprintf("bind %s\nprotected-mode no\ndir %s\n", d.container.bindIP, workDir)
	if d.cert != nil {
		conf += fmt.Sprintf(tlsConf, port, workDir)
	} else {
		conf += fmt.Sprintf("port %d\n", port)
	}

	confFile := fmt.Sprintf("%s/%d.conf", workDir, port)
	if err := d.container.writeFile(ctx, confFile, conf); err != nil {
		return nil, err
	}
	return &containerProcess{
		container: d.container,
		command:   slices.Concat([]string{engines[d.Options.Engine].binary, confFile}, args),
		logFile:   fmt.Sprintf("%d.log", port),
	}, nil
}
