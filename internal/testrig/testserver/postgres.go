package testserver

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/jackc/pgx/v5"

	"github.com/fencecache/fencecache/internal/testrig/poll"
)

var postgresImage = image{"FENCECACHE_TEST_POSTGRES_IMAGE", "postgres:15"}

// Debian keeps the server's programs out of PATH.
const postgresScript = `for dir in /usr/lib/postgresql/*/bin; do PATH=$dir:$PATH; done
initdb --pgdata=data --username=postgres --auth=trust --encoding=UTF8 --no-locale --no-sync &&
echo 'host all all all trust' >>data/pg_hba.conf &&
{ postgres -D data -h %s -p %d -k %s -c fsync=off -c max_connections=200 >postgres.log 2>&1 & }`

// PostgresOptions describes a PostgreSQL server.
type PostgresOptions struct {
	// HostNetwork is as in Options.
	HostNetwork bool
}

// Postgres is a running PostgreSQL server. Its data is in memory, so a commit costs no disk write.
type Postgres struct {
	// Addr is the server's host and port. The superuser "postgres" needs no password.
	Addr string

	ports     portBlock
	container *container
	databases atomic.Int64
}

// StartPostgres returns a server once it accepts connections. The caller must Close it; ctx covers only the start.
// On a machine that cannot run it the error is ErrUnavailable.
func StartPostgres(ctx context.Context, opts PostgresOptions) (*Postgres, error) {
	block, err := reservePorts(ctx)
	if err != nil {
		return nil, err
	}
	p := &Postgres{ports: block}
	if err := p.start(ctx, opts); err != nil {
		return nil, errors.Join(fmt.Errorf("start postgres: %w", err), p.Close())
	}
	return p, nil
}

func (p *Postgres) start(ctx context.Context, opts PostgresOptions) (err error) {
	ports := p.ports.first(1)
	p.Addr = address(ports[0])
	spec := containerSpec{image: postgresImage, user: "postgres", ports: ports, hostNetwork: opts.HostNetwork}
	if p.container, err = startContainer(ctx, spec); err != nil {
		return err
	}
	if _, err := p.container.run(ctx, fmt.Sprintf(postgresScript, p.container.bindIP, ports[0], workDir)); err != nil {
		return err
	}
	if err := poll.Until(ctx, poll.Patience, func(ctx context.Context) error { return p.exec(ctx, "SELECT 1") }); err != nil {
		return p.container.explain(ctx, err)
	}
	return nil
}

// NewDatabase creates an empty database and returns its URL.
func (p *Postgres) NewDatabase(ctx context.Context) (string, error) {
	name := fmt.Sprintf("test_%d", p.databases.Add(1))
	if err := p.exec(ctx, "CREATE DATABASE "+name); err != nil {
		return "", fmt.Errorf("create database: %w", err)
	}
	return p.url(name), nil
}

// Close ends the server and frees its port.
func (p *Postgres) Close() error {
	var err error
	if p.container != nil {
		err = p.container.close()
	}
	return errors.Join(err, p.ports.release())
}

func (p *Postgres) url(database string) string {
	return "postgres://postgres@" + p.Addr + "/" + database + "?sslmode=disable"
}

func (p *Postgres) exec(ctx context.Context, sql string) error {
	conn, err := pgx.Connect(ctx, p.url("postgres"))
	if err != nil {
		return err
	}
	_, err = conn.Exec(ctx, sql)
	return errors.Join(err, conn.Close(ctx))
}
