# shellcheck shell=bash
# "go install" and "go get" allow no replace directives, so the outbox and the CLI require this project's other modules
# at a commit: a pin. These functions are shared by the scripts that set and check the pins.
source "$(dirname "${BASH_SOURCE[0]}")/modules.sh"

# as_user COMMAND... runs a command for which this project's repository is HEAD and its ancestors, with no tags and no
# other branches. The module cache is a temporary one, filled from the real one, so that no earlier download can stand
# in for a commit that is gone.
as_user() {
	local repository=$scratch/repository.git
	[[ -d $repository ]] || git init --quiet --bare --initial-branch=main "$repository"
	git -C "$repository" fetch --quiet --no-tags "$PWD" +HEAD:refs/heads/main
	GOPROXY="file://$(go env GOMODCACHE)/cache/download,$(go env GOPROXY)" GOMODCACHE=$scratch/modcache \
		GOPRIVATE=$library GONOPROXY=$library GONOSUMDB=$library GIT_ALLOW_PROTOCOL=file GIT_CONFIG_COUNT=1 \
		GIT_CONFIG_KEY_0="url.file://$repository.insteadOf" GIT_CONFIG_VALUE_0="https://$library" "$@"
}

# pinned_commit DIR MODULE prints the commit at which DIR requires MODULE.
pinned_commit() {
	required_version "$1" "$2" | sed 's/.*-//'
}

# changes_since COMMIT DIR lists what a user's build takes from the module in DIR and has changed since COMMIT: the
# sources and embedded files of the public packages and of what they or the CLI import, and the versions of the modules
# that those link.
changes_since() {
	local commit=$1 dir=$2 module public own sources linked
	module=$(module_path "$dir")
	public=$(GOWORK='' go list work | grep -Ev "/internal/|^$library/(bench|examples)")
	own="and .Module (eq .Module.Path \"$module\")"
	sources=$(GOWORK='' go list -deps -f "{{if $own}}"'{{$dir := .Dir}}:(glob){{$dir}}/*.go{{range .EmbedPatterns}}
{{$dir}}/{{.}}{{end}}{{end}}' $public)
	mapfile -t sources <<<"$sources"
	git diff --name-only "$commit" HEAD -- "${sources[@]}" ':!*_test.go'

	public=$(GOWORK='' go list -f "{{if $own}}{{.ImportPath}}{{end}}" $public)
	linked=$(GOWORK='' go list -deps -f '{{with .Module}}{{.Path}}{{end}}' $public | sort -u | paste -sd '|')
	git diff --name-only -G "(^go|$linked) v?[0-9]" "$commit" HEAD -- "$dir/go.mod"
}

# pin_problems prints why a user would not get HEAD's code, or nothing.
pin_problems() {
	local pin user dir commit changes
	for pin in outbox:. cmd/fencecache:. cmd/fencecache:outbox cmd/fencecache:internal/testrig; do
		user=${pin%:*} dir=${pin#*:}
		commit=$(pinned_commit "$user" "$(module_path "$dir")")
		if ! git merge-base --is-ancestor "$commit" HEAD 2>/dev/null; then
			echo "$user/go.mod pins $(module_path "$dir") at $commit, which is not an ancestor of HEAD."
		elif [[ $dir != internal/testrig ]]; then # only the CLI's tests import the rigs
			changes=$(changes_since "$commit" "$dir")
			[[ -z $changes ]] || printf '%s\n' "$user/go.mod pins $(module_path "$dir") at $commit. Changed since:" "$changes"
		fi
	done
}
