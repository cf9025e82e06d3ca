package monitor

import (
	"context"
	"encoding/json"
	"math"
	"net/http"
	"time"

	"github.com/millrace/millrace/engine"
	"github.com/millrace/millrace/vector"
)

// queryTimeout bounds the wait for a task that is stuck.
const queryTimeout = 30 * time.Second

func queryState(r *http.Request, job *engine.Job) (object, error) {
	if err := checkRunning(job); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeoutCause(r.Context(), queryTimeout, failf(http.StatusGatewayTimeout, "the task has not answered in %s", queryTimeout))
	defer cancel()
	key := each(r.URL.Query()["key"], func(text string) vector.Value {
		return vector.Value{Type: vector.String.Type(), Valid: true, Text: text}
	})
	value, found, err := job.QueryState(ctx, r.PathValue("operator"), r.PathValue("state"), key...)
	if err != nil || !found {
		return object{"found": false, "value": nil}, err
	}
	return object{"found": true, "value": jsonOf(value)}, nil
}

// jsonOf gives a map as an array of its entries, since its keys need not be text.
func jsonOf(v vector.Value) any {
	switch kind := v.Type.Kind; {
	case !v.Valid:
		return nil
	case kind == vector.Struct:
		fields := object{}
		for i, item := range v.Items {
			fields[v.Type.Fields[i].Name] = jsonOf(item)
		}
		return fields
	case kind.IsNested():
		return each(v.Items, jsonOf)
	case kind == vector.String:
		return v.Text
	case kind.IsView():
		return []byte(v.Text)
	case kind.IsFloat():
		return finite(v.Float)
	}
	if text := v.String(); json.Valid([]byte(text)) { // a number or a boolean
		return json.RawMessage(text)
	}
	return v.String()
}

// finite gives null for what JSON has no number for.
func finite(f float64) *float64 {
	if math.IsNaN(f) || math.IsInf(f, 0) {
		return nil
	}
	return &f
}
