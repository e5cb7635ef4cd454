package codec

// ValueError says why a value cannot be stored. Every Encode error of a
// built-in codec wraps one. Path and Problem never quote the value's data, so
// they are safe to log.
type ValueError struct {
	// Path names the field, such as "shop.Order.Lines[].Price".
	Path string
	// Problem says what is wrong with the field, and what to do about it.
	Problem string
	// Err is the cause, if there is one. It may quote data.
	Err error
}

func (e *ValueError) Error() string {
	if e.Err == nil {
		return e.Path + " " + e.Problem
	}
	return e.Path + " " + e.Problem + ": " + e.Err.Error()
}

// Unwrap returns Err.
func (e *ValueError) Unwrap() error { return e.Err }
