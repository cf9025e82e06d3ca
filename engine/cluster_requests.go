package engine

import (
	"context"
	"errors"
	"time"

	"github.com/millrace/millrace/checkpoint"
	"github.com/millrace/millrace/internal/spread"
)

// petition is a checkpoint.Request on its way to the leader.
type petition struct {
	Savepoint   string
	Stop, Drain bool
	// Regroup makes a stop the end of the epoch only.
	Regroup bool

	answer func(error)
}

var errRegrouping = errors.New("the workers are starting anew from a checkpoint; try again")

// desk is where the leader takes every worker's petitions to the coordinator, one at a time.
type desk struct {
	part      *part
	petitions chan petition
	requests  chan checkpoint.Request
	closing   chan struct{}
	closed    chan struct{}
	regroup   bool // set before closed
}

func (p *part) openDesk(a *attempt, help func(func() error)) *desk {
	d := &desk{part: p, petitions: make(chan petition), requests: make(chan checkpoint.Request), closing: make(chan struct{}), closed: make(chan struct{})}
	c := a.job.settings.checkpoints
	help(func() error { d.serve(c != nil); return nil })
	help(func() error { return p.petition(a, d.submit) })
	for worker := 1; worker < len(p.Workers); worker++ {
		help(func() error { return d.hear(worker) })
	}
	if c == nil {
		return d
	}
	help(func() error {
		if p.AwaitNewcomer(p.live) == nil {
			_ = d.submit(petition{Stop: true, Regroup: true}) // if it fails, so does the epoch
		}
		return nil
	})
	// Output that waits for a checkpoint has waited long enough after a failure.
	if soon := time.Second; p.Number > 1 && c.interval > soon {
		help(func() error {
			if pause(p.live, soon) {
				_ = d.submit(petition{}) // likewise
			}
			return nil
		})
	}
	return d
}

func (d *desk) serve(checkpointed bool) {
	defer close(d.closed)
	for {
		select {
		case asked := <-d.petitions:
			err := d.grant(asked, checkpointed)
			if asked.answer(err); asked.Stop && err == nil {
				d.regroup = asked.Regroup
				return
			}
		case <-d.closing:
			return
		case <-d.part.live.Done():
			return
		}
	}
}

func (d *desk) grant(asked petition, checkpointed bool) (err error) {
	answer := make(chan error, 1)
	request := checkpoint.Request{Stop: asked.Stop, Drain: asked.Drain, Answer: answer}
	if asked.Savepoint != "" && !checkpointed {
		return errors.New("on a cluster a savepoint is copied from a checkpoint; give the job a checkpoint folder that all workers share")
	}
	if asked.Savepoint != "" {
		if request.Savepoint, err = checkpoint.StorageAt(asked.Savepoint); err != nil {
			return err
		}
	}
	for requests, closing := d.requests, d.closing; ; requests, closing = nil, nil {
		select {
		case requests <- request:
		case err := <-answer:
			return err
		case <-closing:
			return errJobEnded
		case <-d.part.live.Done():
			return errRegrouping
		}
	}
}

// close follows the coordinator's last checkpoint. It waits until whoever asked for that has the answer.
func (d *desk) close(finished bool) spread.Outcome {
	close(d.closing)
	<-d.closed
	switch {
	case finished:
		return spread.Finished
	case d.regroup:
		return spread.Unsettled
	}
	return spread.Stopped
}

// submit returns the answer to a petition of the leader's own.
func (d *desk) submit(asked petition) error {
	answer := make(chan error, 1)
	asked.answer = func(err error) { answer <- err }
	select {
	case d.petitions <- asked:
		return <-answer
	case <-d.part.live.Done():
		return errRegrouping
	}
}

// hear serves one follower.
func (d *desk) hear(worker int) error {
	link, err := d.part.AcceptFollower(d.part.live, "petitions", worker)
	for err == nil {
		var asked petition
		if asked, err = spread.Hear[petition](link); err != nil {
			break
		}
		asked.answer = func(err error) {
			text := ""
			if err != nil {
				text = err.Error()
			}
			_ = spread.Tell(link, text) // Hear reports a link that has failed
		}
		select {
		case d.petitions <- asked:
		case <-d.part.live.Done():
			return nil
		}
	}
	return err
}

// forwardPetitions is a follower's end of desk.hear.
func (p *part) forwardPetitions(a *attempt) error {
	link, err := p.DialLeader(p.live, "petitions")
	if err != nil {
		return err
	}
	return p.petition(a, func(asked petition) error {
		if err := spread.Tell(link, asked); err != nil {
			return errRegrouping
		}
		switch text, err := spread.Hear[string](link); {
		case err != nil:
			return errRegrouping
		case text == errJobEnded.Error():
			return errJobEnded
		case text != "":
			return errors.New(text)
		}
		return nil
	})
}

// petition submits what is asked of this worker's job, until the epoch ends.
func (p *part) petition(a *attempt, submit func(petition) error) error {
	j := a.job
	for leaving := j.enrolment.staying.Done(); ; {
		select {
		case request := <-j.requests:
			asked := petition{Stop: request.Stop, Drain: request.Drain}
			if request.Savepoint != nil {
				asked.Savepoint = request.Savepoint.String()
			}
			err := submit(asked)
			if errors.Is(err, errRegrouping) && p.calm.Load() && p.outcome != spread.Unsettled {
				err = errJobEnded
			}
			request.Answer <- err
		case <-leaving:
			if leaving = nil; j.ctx.Err() == nil {
				_ = submit(petition{Stop: true, Regroup: j.settings.checkpoints != nil}) // it leaves however the epoch ends
			}
		case <-p.live.Done():
			return nil
		}
	}
}

// leave is Job.Stop for one worker.
func (j *Job) leave(ctx context.Context) error {
	j.enrolment.leave()
	select {
	case <-j.done:
		return j.err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
