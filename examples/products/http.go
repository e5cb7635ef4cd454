package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"regexp"
	"strconv"
	"strings"

	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/fencecache/fencecache"
	"github.com/fencecache/fencecache/outbox"
)

const (
	maxBodyBytes = 16 << 10
	maxBatch     = 1000
)

var (
	errBadRequest = errors.New("bad request")
	tenantSyntax  = regexp.MustCompile(`^[a-z0-9-]{1,63}$`)
)

func routes(c *catalog) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /tenants/{tenant}/products/{id}", tenantHandler(c.handleGet))
	mux.Handle("GET /tenants/{tenant}/products", tenantHandler(c.handleGetMany))
	mux.Handle("PUT /tenants/{tenant}/products/{id}", tenantHandler(c.handlePut))
	mux.Handle("DELETE /tenants/{tenant}", tenantHandler(c.handlePurge))
	mux.Handle("GET /metrics", promhttp.Handler())
	return mux
}

// tenantHandler answers for one tenant. A real service would take the tenant from the caller's credentials.
type tenantHandler func(w http.ResponseWriter, r *http.Request, tenant string) error

func (h tenantHandler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	err := fmt.Errorf("%w: a tenant has up to 63 lower-case letters, digits and hyphens", errBadRequest)
	if tenant := r.PathValue("tenant"); tenantSyntax.MatchString(tenant) {
		err = h(w, r, tenant)
	}
	switch {
	case err == nil:
	case errors.Is(err, errBadRequest):
		http.Error(w, err.Error(), http.StatusBadRequest)
	case errors.Is(err, fencecache.ErrNotFound):
		http.Error(w, "no such product", http.StatusNotFound)
	case errors.Is(err, outbox.ErrInvalidationPending):
		// The write is committed, and the relay will finish the job.
		w.WriteHeader(http.StatusAccepted)
	default:
		// Both kinds of write are safe to repeat, so outbox.ErrCommitUnknown needs no case of its own.
		slog.ErrorContext(r.Context(), "request failed", "route", r.Pattern, "error", err)
		http.Error(w, "try again", http.StatusServiceUnavailable)
	}
}

func (c *catalog) handleGet(w http.ResponseWriter, r *http.Request, tenant string) error {
	id, err := parseID(r.PathValue("id"))
	if err != nil {
		return err
	}
	result, err := c.get(r.Context(), productKey{tenant, id})
	w.Header().Set("Cache-Tier", result.Tier.String())
	if err != nil {
		return err
	}
	return writeJSON(w, result.Value)
}

func (c *catalog) handleGetMany(w http.ResponseWriter, r *http.Request, tenant string) error {
	var keys []productKey
	for text := range strings.SplitSeq(r.URL.Query().Get("ids"), ",") {
		id, err := parseID(text)
		if err != nil {
			return err
		}
		if keys = append(keys, productKey{tenant, id}); len(keys) > maxBatch {
			return fmt.Errorf("%w: ask for at most %d ids", errBadRequest, maxBatch)
		}
	}
	found, err := c.getMany(r.Context(), keys)
	if err != nil {
		return err
	}
	list := []product{}
	for _, key := range keys {
		if p, ok := found[key]; ok {
			list = append(list, p)
		}
	}
	return writeJSON(w, list)
}

func (c *catalog) handlePut(w http.ResponseWriter, r *http.Request, tenant string) (err error) {
	var p product
	body := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxBodyBytes))
	body.DisallowUnknownFields()
	if err := body.Decode(&p); err != nil {
		return fmt.Errorf("%w: %w", errBadRequest, err)
	}
	if p.ID, err = parseID(r.PathValue("id")); err != nil {
		return err
	}
	if p.Name == "" || strings.ContainsRune(p.Name, 0) || p.PriceCents < 0 {
		return fmt.Errorf("%w: a product needs a name with no NUL, and a price_cents from 0", errBadRequest)
	}
	if err := c.put(r.Context(), tenant, p); err != nil {
		return err
	}
	w.WriteHeader(http.StatusNoContent)
	return nil
}

func (c *catalog) handlePurge(w http.ResponseWriter, r *http.Request, tenant string) error {
	if err := c.purge(r.Context(), tenant); err != nil {
		return err
	}
	w.WriteHeader(http.StatusNoContent)
	return nil
}

func parseID(text string) (int64, error) {
	id, err := strconv.ParseInt(strings.TrimSpace(text), 10, 64)
	if err != nil {
		return 0, fmt.Errorf("%w: the id %.40q is not a whole number", errBadRequest, text)
	}
	return id, nil
}

func writeJSON[T any](w http.ResponseWriter, value T) error {
	w.Header().Set("Content-Type", "application/json")
	return json.NewEncoder(w).Encode(value)
}
