package monitor

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/millrace/millrace/engine"
)

func TestAClusterListsItsWorkers(t *testing.T) {
	m := New(Config{})
	jobs := []engine.Status{{State: engine.Running, Workers: []engine.WorkerStatus{{ID: "a", Slots: 4, Active: true}, {ID: "b", Slots: 2}}}}
	overview := m.overview(jobs)
	assert.Equal(t, 2, overview["taskmanagers"])
	assert.Equal(t, 6, overview["slots-total"])
	assert.Equal(t, 2, overview["slots-available"])
	assert.Equal(t, "b", m.taskManagers(jobs)["taskmanagers"].([]object)[1]["id"])
}
