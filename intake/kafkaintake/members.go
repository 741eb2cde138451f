package kafkaintake

// What members tell each other passes through the broker unchecked, and any client may have written
// it. The library's decoder allocates whatever a length asks for, so four bytes could end the
// process. Every later version begins as version 0 does.

// decodeSubscription returns the topics that a member reads.
func decodeSubscription(data []byte) (topics []string, _ error) {
	in := cursor{rest: data}
	in.fixed(2) // the version
	for range in.array() {
		topics = append(topics, in.name())
	}
	return topics, in.err()
}

// decodeAssignment returns a member's partitions of each topic.
func decodeAssignment(data []byte) (map[string][]int32, error) {
	in, assigned := cursor{rest: data}, map[string][]int32{}
	in.fixed(2) // the version
	for range in.array() {
		topic := in.name()
		for range in.array() {
			assigned[topic] = append(assigned[topic], int32(in.fixed(4)))
		}
	}
	return assigned, in.err()
}
