# Every option that a security review tends to ask for. docs/reference/stack.md says what each needs from you.
AlarmEmail: oncall@example.com
LogRetentionDays: 400

PermissionsBoundaryArn: arn:aws:iam::111122223333:policy/workload-boundary
KmsKeyArn: arn:aws:kms:eu-west-1:111122223333:key/00000000-0000-0000-0000-000000000000
DeletionProtection: "true"
RequireTls: "true"
XRayTracing: "true"

SubnetIds: subnet-0a1b2c3d,subnet-4e5f6a7b
SecurityGroupIds: sg-0a1b2c3d
VpcId: vpc-0a1b2c3d
GatewayEndpointRouteTableIds: rtb-0a1b2c3d,rtb-4e5f6a7b
EgressAddresses: 203.0.113.10,203.0.113.11

IngestDomain: hooks.example.com
IngestCertificateArn: arn:aws:acm:eu-west-1:111122223333:certificate/00000000-0000-0000-0000-000000000000
ApiDomain: webhooks.example.com
ApiCertificateArn: arn:aws:acm:eu-west-1:111122223333:certificate/00000000-0000-0000-0000-000000000000
DisableExecuteApi: "true"

KeyRingRotationDays: 90
ApiKeyRotationDays: 30
