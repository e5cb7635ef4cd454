package testserver

import (
	"crypto/sha256"
	"fmt"
	"strings"

	"github.com/fencecache/fencecache/testdata"
)

// account is a login. An empty user is the default one.
type account struct{ user, password string }

// admin serves Node.Admin, replication, the sentinels and MIGRATE, so that restricting clients affects none of them.
var admin = account{user: "admin", password: "admin-test-password"}

// clientAccount is the login in Deployment.URL.
func (o Options) clientAccount() account {
	if o.ACL {
		return account{user: "fencecache", password: o.Password}
	}
	return account{password: o.Password}
}

func (o Options) aclFile() string {
	const everything = " ~* &* +@all"

	rules := "user default on " + passwordRule(o.Password) + everything
	if o.ACL {
		rules = "user default off\n" + strings.NewReplacer("NAMESPACE", "test:*", ">PASSWORD", passwordRule(o.Password)).
			Replace(strings.TrimSpace(testdata.ACL))
	}
	if o.DenyTracking {
		rules += " -client|tracking"
	}
	if o.DenyInfo {
		rules += " -info"
	}
	return rules + "\nuser " + admin.user + " on " + passwordRule(admin.password) + everything + "\n"
}

// passwordRule uses the hashed form, because an ACL file cannot quote a space.
func passwordRule(password string) string {
	if password == "" {
		return "nopass"
	}
	return fmt.Sprintf("#%x", sha256.Sum256([]byte(password)))
}
