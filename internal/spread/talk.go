package spread

import (
	"context"
	"encoding/json"
	"fmt"
)

// Tell sends a value as JSON.
func Tell[T any](link Link, value T) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return link.Send(len(data), func(dst []byte) []byte { return append(dst, data...) })
}

// Hear receives what Tell sent.
func Hear[T any](link Link) (value T, err error) {
	data, err := link.Receive(func(size int) []byte { return make([]byte, size) })
	if err != nil {
		return value, err
	}
	if err := json.Unmarshal(data, &value); err != nil {
		return value, Malformed(err)
	}
	return value, nil
}

// Malformed is the error for a message that cannot be understood.
func Malformed(why error) error { return fmt.Errorf("%w: a message is malformed: %w", ErrLost, why) }

// DialLeader opens this worker's link of a name that each follower has one of.
func (e *Epoch) DialLeader(ctx context.Context, name string) (Link, error) {
	return e.Dial(ctx, 0, fmt.Sprintf("%s/%d", name, e.Self))
}

// AcceptFollower is the leader's end of DialLeader.
func (e *Epoch) AcceptFollower(ctx context.Context, name string, worker int) (Link, error) {
	return e.Accept(ctx, fmt.Sprintf("%s/%d", name, worker))
}

// Gather waits until the first so many workers have called it with that name, and returns the value of each.
func Gather[T any](ctx context.Context, e *Epoch, name string, workers int, value T) ([]T, error) {
	ctx, cancel := context.WithCancel(ctx) // closes the links
	defer cancel()
	if e.Self > 0 {
		link, err := e.DialLeader(ctx, name)
		if err == nil {
			err = Tell(link, value)
		}
		if err != nil {
			return nil, err
		}
		all, err := Hear[[]T](link)
		if err == nil && len(all) != workers {
			err = Malformed(fmt.Errorf("it has %d answers from %d workers", len(all), workers))
		}
		return all, err
	}
	all, links := []T{value}, []Link(nil)
	for worker := 1; worker < workers; worker++ {
		link, err := e.AcceptFollower(ctx, name, worker)
		if err != nil {
			return nil, err
		}
		heard, err := Hear[T](link)
		if err != nil {
			return nil, err
		}
		all, links = append(all, heard), append(links, link)
	}
	for _, link := range links {
		if err := Tell(link, all); err != nil {
			return nil, err
		}
	}
	return all, nil
}

// Meet is Gather with nothing to say.
func (e *Epoch) Meet(ctx context.Context, name string, workers int) error {
	_, err := Gather(ctx, e, name, workers, struct{}{})
	return err
}
