package kafka

import (
	"testing"
	"time"
)

func TestATopicThatHasNotAppearedIsNotAwaitedForEachMessage(t *testing.T) {
	var asked askedTopics
	began := time.Now()
	for _, step := range []struct {
		after   time.Duration
		topic   string
		awaited bool
	}{
		{0, "a", true}, {creationPatience / 2, "a", true}, {creationPatience, "a", false},
		{creationPatience, "b", true}, {missingMemory / 2, "a", false}, {missingMemory, "a", true},
	} {
		if got := asked.mayYetAppear(step.topic, began.Add(step.after)); got != step.awaited {
			t.Errorf("%+v: got %v", step, got)
		}
	}
}
