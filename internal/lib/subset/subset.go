// Package subset works on the part of a batch that a list of indexes names.
package subset

// Where lists the elements that match.
func Where[E any](all []E, matches func(*E) bool) (indexes []int) {
	for i := range all {
		if matches(&all[i]) {
			indexes = append(indexes, i)
		}
	}
	return indexes
}

// Pick copies the listed elements.
func Pick[E any](all []E, indexes []int) []E {
	part := make([]E, len(indexes))
	for n, i := range indexes {
		part[n] = all[i]
	}
	return part
}

// Put copies them back.
func Put[E any](all []E, indexes []int, part []E) {
	for n, i := range indexes {
		all[i] = part[n]
	}
}
