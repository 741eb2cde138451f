package sqswire

import (
	"errors"
	"slices"
	"strconv"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"
	"github.com/aws/smithy-go"
)

// EntryID returns the id of the entry at an index of a batch.
func EntryID(index int) *string { return aws.String(strconv.Itoa(index)) }

// Results returns the error of each entry of a batch, from the failures that its call listed.
func Results(entries int, failed []types.BatchResultErrorEntry) []error {
	results := make([]error, entries)
	for _, f := range failed {
		err := &smithy.GenericAPIError{Code: aws.ToString(f.Code), Message: aws.ToString(f.Message)}
		for i := range results {
			if *EntryID(i) == aws.ToString(f.Id) {
				results[i] = err
			}
		}
	}
	return results
}

// HasCode reports whether err is an answer of SQS with one of the codes. Some codes come with a
// prefix, depending on the protocol.
func HasCode(err error, codes ...string) bool {
	answer, ok := errors.AsType[smithy.APIError](err)
	return ok && slices.ContainsFunc(codes, func(code string) bool {
		return answer.ErrorCode() == code || answer.ErrorCode() == "AWS.SimpleQueueService."+code
	})
}
