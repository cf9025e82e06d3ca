package main

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/millrace/millrace/engine"
)

func TestRevenueIsReportedByCountry(t *testing.T) {
	handler := newHandler(engine.NewEnv(), []order{{1, 100}, {2, 40}, {2, 70}, {3, 90}, {9, 500}}, []customer{{1, "DE"}, {2, "KE"}, {3, "KE"}})
	assert.JSONEq(t, `[{"country":"KE","orders":2,"cents":160},{"country":"DE","orders":1,"cents":100}]`,
		assert.HTTPBody(handler.ServeHTTP, http.MethodGet, "/revenue", map[string][]string{"min": {"50"}}))
	assert.JSONEq(t, `[]`, assert.HTTPBody(handler.ServeHTTP, http.MethodGet, "/revenue", map[string][]string{"min": {"900"}}))

	response := httptest.NewRecorder()
	handler.ServeHTTP(response, httptest.NewRequest(http.MethodGet, "/revenue?min=lots", nil))
	assert.Equal(t, http.StatusBadRequest, response.Code)
}
