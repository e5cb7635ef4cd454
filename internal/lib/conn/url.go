package conn

import (
	"errors"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/redis/rueidis"
)

var urlParameters = []string{
	"addr", "client_cache", "client_name", "db", "dial_timeout", "master_set",
	"protocol", "sentinel_password", "sentinel_username", "skip_verify",
}

var errMalformedURL = errors.New("is malformed: expected redis://[user:password@]host[:port][/db] or rediss://, " +
	"with special characters in the password percent-encoded")

// ParseURL reads a Redis URL. Its errors quote no part of the URL, because a
// password with a stray '/', '?' or '#' spills into the other parts.
func ParseURL(text string) (rueidis.ClientOption, error) {
	text = strings.TrimSpace(strings.TrimPrefix(text, "\ufeff"))
	if text == "" {
		return rueidis.ClientOption{}, errors.New("must be set, as in redis://localhost:6379")
	}
	parsed, err := url.Parse(text)
	if err != nil || parsed.Opaque != "" || strings.Contains(text, "#") {
		return rueidis.ClientOption{}, errMalformedURL
	}
	query, err := url.ParseQuery(parsed.RawQuery)
	if err != nil {
		return rueidis.ClientOption{}, errMalformedURL
	}
	lower := url.Values{}
	for name, values := range query {
		name = strings.ToLower(name)
		if !slices.Contains(urlParameters, name) {
			return rueidis.ClientOption{}, fmt.Errorf("has an unknown parameter; the known ones are %s", strings.Join(urlParameters, ", "))
		}
		lower[name] = append(lower[name], values...)
	}
	parsed.RawQuery = lower.Encode()

	option, err := rueidis.ParseURL(parsed.String())
	if err != nil {
		// rueidis words its errors as "redis: what is wrong: the text".
		what, _, _ := strings.Cut(strings.TrimPrefix(err.Error(), "redis: "), ":")
		return rueidis.ClientOption{}, fmt.Errorf("%w (%s)", errMalformedURL, what)
	}
	for _, addr := range option.InitAddress {
		if _, port, err := net.SplitHostPort(addr); err == nil && parsed.Scheme != "unix" {
			if n, err := strconv.ParseUint(port, 10, 16); err != nil || n == 0 {
				return rueidis.ClientOption{}, fmt.Errorf("%w (a port must be from 1 to 65535)", errMalformedURL)
			}
		}
	}
	if option.SelectDB < 0 {
		return rueidis.ClientOption{}, fmt.Errorf("%w (negative database number)", errMalformedURL)
	}
	option.Sentinel.Username = lower.Get("sentinel_username")
	option.Sentinel.Password = lower.Get("sentinel_password")
	return option, nil
}
