// Package dynamotable defines the DynamoDB event store's table, apart from the store so that it can
// be printed without the AWS SDK.
package dynamotable

// Definition is the input of CreateTable, less the table's name.
const Definition = `{
  "BillingMode": "PAY_PER_REQUEST",
  "KeySchema": [
    { "AttributeName": "pk", "KeyType": "HASH" },
    { "AttributeName": "sk", "KeyType": "RANGE" }
  ],
  "AttributeDefinitions": [
    { "AttributeName": "pk", "AttributeType": "B" },
    { "AttributeName": "sk", "AttributeType": "S" }
  ]
}
`
