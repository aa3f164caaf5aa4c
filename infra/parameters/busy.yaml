# For steady traffic that never falls below 100 events a second. docs/reference/stack.md says what each option trades.
AlarmEmail: oncall@example.com
Capacity: large
ReceiverReservedConcurrency: 100
ProvisionedEventsPerSecond: 100
BatchingWindowSeconds: 1
ProvisionedPollers: 2
