package closure

// Each handles some records. These functions make one of a user's function.
type Each[T, U any] = func(records []T, emit func(U)) error

// Map emits the result for each record.
//
//go:noinline
func Map[T, U any](f func(T) U) Each[T, U] {
	return func(records []T, emit func(U)) error {
		for _, record := range records {
			emit(f(record))
		}
		return nil
	}
}

// TryMap is Map with a function that can fail.
//
//go:noinline
func TryMap[T, U any](f func(T) (U, error)) Each[T, U] {
	return func(records []T, emit func(U)) error {
		for _, record := range records {
			result, err := f(record)
			if err != nil {
				return err
			}
			emit(result)
		}
		return nil
	}
}

// FlatMap lets the function emit.
//
//go:noinline
func FlatMap[T, U any](f func(T, func(U))) Each[T, U] {
	return func(records []T, emit func(U)) error {
		for _, record := range records {
			f(record, emit)
		}
		return nil
	}
}

// TryFlatMap is FlatMap with a function that can fail.
//
//go:noinline
func TryFlatMap[T, U any](f func(T, func(U)) error) Each[T, U] {
	return func(records []T, emit func(U)) error {
		for _, record := range records {
			if err := f(record, emit); err != nil {
				return err
			}
		}
		return nil
	}
}

// Filter emits the records for which keep is true.
//
//go:noinline
func Filter[T any](keep func(T) bool) Each[T, T] {
	return func(records []T, emit func(T)) error {
		for _, record := range records {
			if keep(record) {
				emit(record)
			}
		}
		return nil
	}
}
