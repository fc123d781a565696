"""From a folder of footage to shards, a label table and a split."""
