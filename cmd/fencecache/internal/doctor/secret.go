package doctor

import (
	"context"
	"slices"
	"strings"
)

// SecretRemedy is what to do about pods that read under another identity.
const SecretRemedy = "Give the pods' secret and --key-version; if they use a file with its final newline, add --secret-format raw. " +
	"During a rotation, give the other identity with --also-secret-file or --also-key-version."

func (d *doctor) secret(ctx context.Context) Finding {
	fleet, err := d.Fleet(ctx)
	if err != nil {
		return unchecked(err)
	}
	var own []string
	for _, space := range d.Spaces {
		own = append(own, space.Fingerprint())
	}
	theirs := strings.Join(fleet, " and ")
	covered := !slices.ContainsFunc(fleet, func(fingerprint string) bool { return !slices.Contains(own, fingerprint) })
	switch {
	case len(fleet) == 0:
		return found(Skip, "If pods are running and have read, check the namespace and the URL's database.",
			"not checked: no pod is reading namespace %s", d.Config.Namespace)
	case len(own) > 0 && !covered:
		return found(Fail, SecretRemedy, "pods read under %s, but the given identity is %s", theirs, strings.Join(own, " and "))
	case len(fleet) > 1:
		return found(Warn, "In a rotation, set Config.AlsoInvalidate on every pod until it is over. Otherwise give all pods one Secret and KeyVersion.",
			"pods read under several identities: %s", theirs)
	case len(own) == 0:
		return found(Skip, "Set FENCECACHE_SECRET or --secret-file.", "not checked: no secret was given; pods read under %s", theirs)
	}
	return ok("the running pods have the given secret and key version (%s)", theirs)
}
