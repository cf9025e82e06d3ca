package monitor

import (
	"cmp"
	"errors"
	"regexp"
	"slices"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/engine"
)

var (
	option = regexp.MustCompile(`('([^'\s]*)'\s*=\s*')((?:[^']|'')*)`)
	// An address or a parameter, in running text.
	phrase = regexp.MustCompile(`\S*=\s*(?:'[^']*'|"[^"]*")|[^\s']+`)
)

// Mask returns SQL or a message with asterisks for its secrets: the values of options such
// as 'password' = '...', and the passwords in addresses. All text that a [Monitor] shows goes through it.
func Mask(text string) string {
	text = option.ReplaceAllStringFunc(text, func(pair string) string {
		parts := option.FindStringSubmatch(pair)
		return parts[1] + connector.Masked(parts[2], parts[3])
	})
	return phrase.ReplaceAllStringFunc(text, func(s string) string { return connector.Masked("", s) })
}

func maskError(err error) error {
	if err == nil {
		return nil
	}
	return errors.New(Mask(err.Error()))
}

// statusOf is the only way by which a job's status reaches a reply.
func statusOf(job *engine.Job) engine.Status {
	s := job.Status()
	s.Name = cmp.Or(Mask(s.Name), "job")
	for i := range s.Failures {
		s.Failures[i].Err = maskError(s.Failures[i].Err)
	}
	for i := range s.Operators {
		o := &s.Operators[i]
		o.Name, o.Detail = Mask(o.Name), Mask(o.Detail)
		for k := range o.Subtasks {
			o.Subtasks[k].Trouble = Mask(o.Subtasks[k].Trouble)
		}
	}
	s.Checkpoints.Trouble = Mask(s.Checkpoints.Trouble)
	for i := range s.Checkpoints.History {
		c := &s.Checkpoints.History[i]
		c.Address, c.Err = Mask(c.Address), maskError(c.Err)
	}
	if s.Checkpoints.Restored != nil {
		restored := *s.Checkpoints.Restored
		restored.Address = Mask(restored.Address)
		s.Checkpoints.Restored = &restored
	}
	return s
}

func titleOf(o engine.OperatorStatus) string {
	if o.Name == "" {
		return o.Kind
	}
	return o.Kind + ": " + o.Name
}

func operatorOf(s *engine.Status, id int) engine.OperatorStatus {
	return s.Operators[slices.IndexFunc(s.Operators, func(o engine.OperatorStatus) bool { return o.ID == id })]
}
