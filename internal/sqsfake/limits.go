package sqsfake

import (
	"regexp"
	"unicode/utf8"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"
	"github.com/stretchr/testify/assert"
)

var (
	entryID       = regexp.MustCompile(`^[\w-]{1,80}$`)
	token         = regexp.MustCompile(`^[[:graph:]]{1,128}$`)
	attributeName = regexp.MustCompile(`^[\w.-]{1,256}$`)
	forbiddenName = regexp.MustCompile(`(?i)^aws\.|^amazon\.|^\.|\.$|\.\.`)
)

func (q *Queue) checkBatch(entries []entry) {
	assert.NotEmpty(q.t, entries, "an empty batch")
	assert.LessOrEqual(q.t, len(entries), 10, "entries in a batch")
	ids := map[string]bool{}
	for _, e := range entries {
		assert.Regexp(q.t, entryID, *e.id)
		ids[*e.id] = true
	}
	assert.Len(q.t, ids, len(entries), "distinct entry ids")
}

func (q *Queue) checkReceive(in *sqs.ReceiveMessageInput) {
	assert.True(q.t, 1 <= in.MaxNumberOfMessages && in.MaxNumberOfMessages <= 10, "%d messages asked for", in.MaxNumberOfMessages)
	assert.True(q.t, 1 <= in.WaitTimeSeconds && in.WaitTimeSeconds <= 20, "a long poll of %d s", in.WaitTimeSeconds)
	assert.Equal(q.t, q.fifo(), token.MatchString(aws.ToString(in.ReceiveRequestAttemptId)), "an attempt id, on a FIFO queue alone")
	q.checkVisibility(in.VisibilityTimeout)
}

func (q *Queue) checkVisibility(seconds int32) {
	assert.True(q.t, 0 <= seconds && seconds <= 12*60*60, "a visibility of %d s", seconds)
}

func (q *Queue) checkMessages(entries []types.SendMessageBatchRequestEntry) {
	bytes := 0
	for _, e := range entries {
		q.checkText(*e.MessageBody)
		bytes += len(*e.MessageBody)
		assert.Equal(q.t, q.fifo(), token.MatchString(aws.ToString(e.MessageGroupId)), "a group, on a FIFO queue alone")
		assert.Equal(q.t, q.fifo(), token.MatchString(aws.ToString(e.MessageDeduplicationId)), "a de-duplication id, on a FIFO queue alone")
		assert.LessOrEqual(q.t, len(e.MessageAttributes), 10, "attributes of a message")
		for name, a := range e.MessageAttributes {
			assert.Regexp(q.t, attributeName, name)
			assert.NotRegexp(q.t, forbiddenName, name)
			if *a.DataType == "Binary" {
				assert.NotEmpty(q.t, a.BinaryValue)
			} else {
				q.checkText(*a.StringValue)
			}
			bytes += len(name) + len(*a.DataType) + len(aws.ToString(a.StringValue)) + len(a.BinaryValue)
		}
	}
	assert.LessOrEqual(q.t, bytes, 1<<20, "bytes in a batch")
}

func (q *Queue) checkText(text string) {
	assert.True(q.t, text != "" && utf8.ValidString(text), "text must be UTF-8, and not empty")
	for _, r := range text {
		if allowed := r == 0x9 || r == 0xA || r == 0xD || 0x20 <= r && r <= 0xD7FF || 0xE000 <= r && r <= 0xFFFD || r >= 0x10000; !allowed {
			q.t.Errorf("SQS does not allow the character %U", r)
			return
		}
	}
}
