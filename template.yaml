AWSTemplateFormatVersion: "2010-09-09"
Transform: AWS::Serverless-2016-10-31
Description: Ulak, a webhook gateway that receives providers' webhooks and sends your own

# No resource has a fixed name and no output is exported, so several stacks can share a Region and this template can be nested.
# docs/reference/stack.md explains the parameters and outputs; docs/reference/operate.md has an entry for each alarm.

Parameters:
  AlarmEmail:
    Description: Address that alarms are mailed to
    Type: String
    Default: ""
    AllowedPattern: ^$|^[^@\s]+@[^@\s]+$
    ConstraintDescription: must be one email address
  NoticeEmail:
    Description: Address for notices about single endpoints and events, which are not urgent
    Type: String
    Default: ""
    AllowedPattern: ^$|^[^@\s]+@[^@\s]+$
    ConstraintDescription: must be one email address
  RefusalAlarmThreshold:
    Description: Refused webhooks in five minutes that raise an alarm
    Type: Number
    Default: 25
    MinValue: 1
  CreateDashboard:
    Description: Whether the stack has a CloudWatch dashboard, which costs $3 a month
    Type: String
    Default: "true"
    AllowedValues: ["true", "false"]
  IngestAccessLog:
    Description: Whether API Gateway logs providers' requests, without their paths, and alarms when it turns one away
    Type: String
    Default: "true"
    AllowedValues: ["true", "false"]
  OtlpEndpoint:
    Description: An OpenTelemetry collector that takes spans over OTLP/HTTP, such as https://otlp.example.com
    Type: String
    Default: ""
    MaxLength: 160
    AllowedPattern: ^$|^https?://[A-Za-z0-9.-]+(:[0-9]{1,4})?(/[!-~]*)?$
    ConstraintDescription: must be an HTTP or HTTPS URL with no credentials in it
  OtlpHeadersSecretArn:
    Description: A secret with the headers that the collector wants, as key/value pairs
    Type: String
    Default: ""
    MaxLength: 160
    AllowedPattern: ^$|^arn:[^:]+:secretsmanager:[^:]+:[0-9]{12}:secret:.+-[A-Za-z0-9]{6}$
    ConstraintDescription: must be the whole ARN of a secret
  ExportHistory:
    Description: Whether each finished day's events, deliveries and attempts are written to the bucket, without payloads
    Type: String
    Default: "false"
    AllowedValues: ["true", "false"]
  RetentionDays:
    Description: Days that finished events and deliveries are kept
    Type: Number
    Default: 30
    MinValue: 1
    MaxValue: 3650
  LogRetentionDays:
    Description: Days that logs are kept
    Type: Number
    Default: 30
    AllowedValues: [1, 3, 5, 7, 14, 30, 60, 90, 120, 150, 180, 365, 400, 545, 731, 1096, 1827, 2192, 2557, 2922, 3288, 3653]

  # Receiving
  ExtraSecretArns:
    Description: Your own secrets that sources and custom resources may name by ARN, comma-separated; * is a wildcard
    Type: CommaDelimitedList
    Default: ""
    AllowedPattern: ^$|^arn:[^:]+:secretsmanager:.+$
    ConstraintDescription: must be ARNs of Secrets Manager secrets
  ExtraQueueArns:
    Description: Your own queues that sources may route to, comma-separated; * is a wildcard
    Type: CommaDelimitedList
    Default: ""
    AllowedPattern: ^$|^arn:[^:]+:sqs:.+$
    ConstraintDescription: must be ARNs of SQS queues, not their URLs
  ExtraTopicArns:
    Description: Your own SNS topics that sources may route to, comma-separated; * is a wildcard
    Type: CommaDelimitedList
    Default: ""
    AllowedPattern: ^$|^arn:[^:]+:sns:.+$
    ConstraintDescription: must be ARNs of SNS topics
  ExtraEventBusArns:
    Description: Your own EventBridge buses that sources may route to, comma-separated; * is a wildcard
    Type: CommaDelimitedList
    Default: ""
    AllowedPattern: ^$|^arn:[^:]+:events:.+$
    ConstraintDescription: must be ARNs of EventBridge buses
  ExtraKeyArns:
    Description: Customer managed KMS keys that encrypt those secrets, queues and topics, comma-separated
    Type: CommaDelimitedList
    Default: ""
    AllowedPattern: ^$|^arn:[^:]+:kms:.+:key/.+$
    ConstraintDescription: must be ARNs of KMS keys, not aliases
  AppQueueVisibilitySeconds:
    Description: Visibility timeout of your app's queue; for a Lambda consumer, six times its timeout
    Type: Number
    Default: 180
    MinValue: 1
    MaxValue: 43200

  # Sending
  CreatePublishQueue:
    Description: Whether the stack has a queue that takes events to publish, from your code, EventBridge or SNS
    Type: String
    Default: "false"
    AllowedValues: ["true", "false"]
  PublishSourceArns:
    Description: EventBridge rules and SNS topics that may send to the publish queue, comma-separated; * is a wildcard after the account
    Type: CommaDelimitedList
    Default: ""
    AllowedPattern: ^$|^arn:[^:]+:(events|sns):[^:]+:[0-9]{12}:.+$
    ConstraintDescription: must be ARNs of EventBridge rules or SNS topics, each with its account
  DefaultSigning:
    Description: Signing profile of tenants that set none
    Type: String
    Default: timestamped
    AllowedValues: [timestamped, prefixed, standard, svix]
  DefaultHeaderPrefix:
    Description: Header prefix of the prefixed profile
    Type: String
    Default: X-Webhook
    AllowedPattern: ^[A-Za-z0-9]+(-[A-Za-z0-9]+)*$
    ConstraintDescription: must be letters and digits joined by hyphens, such as X-Acme
  DefaultRetry:
    Description: 'Retry policy of tenants that set none: patient, brief, standard or {"waits": [seconds], "retry_4xx": bool}'
    Type: String
    Default: patient
    AllowedPattern: ^(patient|brief|standard|\{.*\})$
    ConstraintDescription: must be patient, brief, standard or a JSON object
  DefaultBody:
    Description: Whether tenants that set nothing are sent the envelope or the data alone
    Type: String
    Default: envelope
    AllowedValues: [envelope, data]
  DefaultBreaker:
    Description: Whether endpoints have a circuit breaker unless they say otherwise
    Type: String
    Default: "true"
    AllowedValues: ["true", "false"]
  DefaultTimeoutSeconds:
    Description: How long an attempt may take, for tenants that set nothing
    Type: Number
    Default: 10
    MinValue: 1
    MaxValue: 30
  DestinationRoleArns:
    Description: Roles of this account that an endpoint's destination may name, comma-separated
    Type: CommaDelimitedList
    Default: ""
    AllowedPattern: ^$|^arn:[^:]+:iam::[0-9]{12}:role/[A-Za-z0-9_+=.@/-]+$
    ConstraintDescription: must be ARNs of IAM roles, without wildcards
  MaxEndpoints:
    Description: Endpoints that one tenant may have
    Type: Number
    Default: 100
    MinValue: 1
  AllowedRanges:
    Description: Private address ranges that endpoints may be in, as comma-separated CIDRs
    Type: String
    Default: ""
    AllowedPattern: ^$|^ *[0-9A-Fa-f.:]+/[0-9]+ *(, *[0-9A-Fa-f.:]+/[0-9]+ *)*$
    ConstraintDescription: must be comma-separated CIDRs, such as 10.20.0.0/16
  MailFrom:
    Description: Address, verified in SES, from which subscribers are told of failures; empty sends no mail
    Type: String
    Default: ""
    AllowedPattern: ^$|^[^@\s<>]+@[^@\s<>]+$
    ConstraintDescription: must be one email address, without a display name

  # Rotation
  KeyRingRotationDays:
    Description: Days between new keys in the ring that seals endpoint secrets; 0 for no schedule
    Type: Number
    Default: 0
    MinValue: 0
    MaxValue: 1000
  ApiKeyRotationDays:
    Description: Days between new API keys; 0 for no schedule
    Type: Number
    Default: 0
    MinValue: 0
    MaxValue: 1000
  ApiKeyOverlapSeconds:
    Description: How long the previous API key works after a rotation
    Type: Number
    Default: 86400
    MinValue: 0
    MaxValue: 2592000

  # The portal
  ProductName:
    Description: Name that subscribers see in the portal and in mail
    Type: String
    Default: Ulak
    MaxLength: 60
  Logo:
    Description: "The portal's logo as a data: URI; a small SVG fits"
    Type: String
    Default: ""
    MaxLength: 2000
    AllowedPattern: ^$|^data:image/.+$
    ConstraintDescription: "must be a data:image/ URI of at most 2,000 characters"
  Color:
    Description: "The portal's accent colour, such as #0f766e"
    Type: String
    Default: ""
    AllowedPattern: ^$|^#?([0-9A-Fa-f]{3}|[0-9A-Fa-f]{6})$
    ConstraintDescription: "must be a hexadecimal colour, such as #0f766e"
  PortalFrameAncestors:
    Description: Sites that may show the portal in a frame, such as https://app.example.com; comma-separated
    Type: String
    Default: ""
    MaxLength: 200 # A function's whole environment is 4 KB.
    AllowedPattern: ^$|^ *https://(\*\.)?[A-Za-z0-9.:-]+/? *(, *https://(\*\.)?[A-Za-z0-9.:-]+/? *)*$
    ConstraintDescription: must be comma-separated HTTPS origins without paths, of at most 200 characters in all

  # Custom domains
  IngestDomain:
    Description: Host name for providers' webhooks, such as hooks.example.com
    Type: String
    Default: ""
    AllowedPattern: ^[a-z0-9.-]*$
    ConstraintDescription: must be a host name in lower case, without https://
  IngestCertificateArn:
    Description: ACM certificate for IngestDomain, in the stack's Region
    Type: String
    Default: ""
  ApiDomain:
    Description: Host name for the management API, the portal and the console
    Type: String
    Default: ""
    AllowedPattern: ^[a-z0-9.-]*$
    ConstraintDescription: must be a host name in lower case, without https://
  ApiCertificateArn:
    Description: ACM certificate for ApiDomain, in the stack's Region
    Type: String
    Default: ""

  # Company rules. Tags need no parameter: CloudFormation passes the stack's on to its resources.
  PermissionsBoundaryArn:
    Description: Managed policy that bounds every role of the stack
    Type: String
    Default: ""
    AllowedPattern: ^$|^arn:[^:]+:iam::[^:]+:policy/.+$
    ConstraintDescription: must be the ARN of a managed policy
  KmsKeyArn:
    Description: Customer managed key for the tables, queues, bucket, topics, secrets and logs
    Type: String
    Default: ""
    AllowedPattern: ^$|^arn:[^:]+:kms:[^:]+:[0-9]{12}:key/[A-Za-z0-9-]+$
    ConstraintDescription: must be the ARN of a KMS key, not an alias
  SubnetIds:
    Description: Private subnets, with a NAT gateway, for the deliverer and the reconciler; comma-separated
    Type: CommaDelimitedList
    Default: ""
    AllowedPattern: ^$|^subnet-[0-9a-f]+$
    ConstraintDescription: must be ids of subnets
  SecurityGroupIds:
    Description: Security groups for the functions in SubnetIds, comma-separated
    Type: CommaDelimitedList
    Default: ""
    AllowedPattern: ^$|^sg-[0-9a-f]+$
    ConstraintDescription: must be ids of security groups
  GatewayEndpointRouteTableIds:
    Description: Route tables of SubnetIds that lack gateway endpoints for DynamoDB and S3, which the stack then adds; comma-separated
    Type: CommaDelimitedList
    Default: ""
    AllowedPattern: ^$|^rtb-[0-9a-f]+$
    ConstraintDescription: must be ids of route tables
  VpcId:
    Description: The VPC of GatewayEndpointRouteTableIds
    Type: String
    Default: ""
    AllowedPattern: ^$|^vpc-[0-9a-f]+$
    ConstraintDescription: must be the id of a VPC
  EgressAddresses:
    Description: Addresses that deliveries come from, which the portal shows to subscribers; comma-separated
    Type: String
    Default: ""
    MaxLength: 300 # A function's whole environment is 4 KB.
    AllowedPattern: ^$|^ *[0-9A-Fa-f.:]+(/[0-9]+)? *(, *[0-9A-Fa-f.:]+(/[0-9]+)? *)*$
    ConstraintDescription: must be comma-separated addresses or CIDRs, of at most 300 characters in all
  DeletionProtection:
    Description: Whether DynamoDB refuses to delete the two tables
    Type: String
    Default: "false"
    AllowedValues: ["true", "false"]
  RequireTls:
    Description: Whether the tables, queues, bucket and topics get policies that refuse plain HTTP, in place of any they have
    Type: String
    Default: "false"
    AllowedValues: ["true", "false"]
  XRayTracing:
    Description: Whether Lambda sends a sample of invocations to X-Ray
    Type: String
    Default: "false"
    AllowedValues: ["true", "false"]
  DisableExecuteApi:
    Description: Whether an API that has a custom domain stops answering at its execute-api address
    Type: String
    Default: "false"
    AllowedValues: ["true", "false"]
  OriginSecretHashes:
    Description: SHA-256 of the secret that CloudFront adds to providers' requests, or of two during a change; others are refused
    Type: String
    Default: ""
    AllowedPattern: ^$|^[0-9a-f]{64}(,[0-9a-f]{64})?$
    ConstraintDescription: must be one or two SHA-256 hashes in lower-case hexadecimal, comma-separated

  # Data that the stack did not make
  KeptTableName:
    Type: String
    Default: ""
    Description: A restored table, or an earlier stack's, to use in place of a new one
    AllowedPattern: "^([A-Za-z0-9_.-]{3,255})?$"
  KeptOutboxTableName:
    Type: String
    Default: ""
    Description: An earlier stack's outbox to use in place of a new one
    AllowedPattern: "^([A-Za-z0-9_.-]{3,255})?$"
  KeptOutboxStreamArn:
    Type: String
    Default: ""
    Description: The stream of that outbox
    AllowedPattern: "^(arn:[a-z-]+:dynamodb:.+/stream/.+)?$"
  KeptBucketName:
    Type: String
    Default: ""
    Description: An earlier stack's bucket to use in place of a new one
    AllowedPattern: "^([a-z0-9.-]{3,63})?$"
  KeptKeyRingArn:
    Type: String
    Default: ""
    Description: An earlier stack's key ring, without which its table's secrets cannot be read
    AllowedPattern: "^(arn:[a-z-]+:secretsmanager:.+)?$"

  # Capacity
  IngestRateLimit:
    Description: Requests a second that the ingest API takes, as a whole number
    Type: Number
    Default: 1000
    MinValue: 1
  IngestBurstLimit:
    Description: Requests that the ingest API takes at once
    Type: Number
    Default: 1000
    MinValue: 1
  ApiRateLimit:
    Description: Requests a second that the management API takes
    Type: Number
    Default: 200
    MinValue: 1
  ApiBurstLimit:
    Description: Requests that the management API takes at once
    Type: Number
    Default: 200
    MinValue: 1
  ReceiverReservedConcurrency:
    Description: Concurrency set aside for the receiver, and its ceiling; 0 reserves none, as a new account requires
    Type: Number
    Default: 0
    MinValue: 0
  Capacity:
    Description: How many instances of each queue consumer may run at once; small suits a concurrency quota of 10
    Type: String
    Default: medium
    AllowedValues: [small, medium, large, largest]
  ProvisionedPollers:
    Description: Pollers kept ready on the delivery queue and billed by the hour, to which Lambda adds under load; 0 for none
    Type: Number
    Default: 0
    AllowedValues: [0, 2, 5, 10, 20, 50, 100, 200]
  WarmThroughput:
    Description: Write units a second that the tables take from the start, for a one-time charge; 0 leaves a new table's 4,000
    Type: String # A Number cannot have a gap in its range.
    Default: "0"
    AllowedPattern: ^(0|[4-9][0-9]{3}|[1-9][0-9]{4,})$
    ConstraintDescription: must be 0, or a whole number from 4000 up
  ProvisionedEventsPerSecond:
    Description: Puts the tables on provisioned capacity, which scales up from this many events a second, received and sent together; 0 for on-demand
    Type: Number
    Default: 0
    AllowedValues: [0, 10, 20, 50, 100, 200, 500, 1000, 2000]
  BatchingWindowSeconds:
    Description: How long Lambda gathers events into a batch, which costs a busy stack less and delays a quiet one; 0 for no wait
    Type: Number
    Default: 0
    AllowedValues: [0, 1, 2, 3, 4, 5]
  Architecture:
    Description: The functions' processor, which the build decides; for arm64, deploy a bundle that was built for it
    Type: String
    Default: x86_64
    AllowedValues: [x86_64, arm64]

Mappings:
  # Most instances at once, and for the dispatcher those of each stream shard. An endpoint that hangs can occupy as
  # many deliverers as its max_concurrency, so there should be several times more.
  Concurrency:
    small: {Processor: 2, Deliverer: 2, Worker: 2, Dispatcher: 1, Publisher: 2}
    medium: {Processor: 10, Deliverer: 50, Worker: 2, Dispatcher: 1, Publisher: 10}
    large: {Processor: 50, Deliverer: 300, Worker: 10, Dispatcher: 4, Publisher: 50}
    largest: {Processor: 500, Deliverer: 1000, Worker: 50, Dispatcher: 10, Publisher: 200}
  # Most pollers, by ProvisionedPollers and Capacity. Each takes 100 messages a second and feeds up to 10 deliverers.
  MostPollers:
    "0": {small: 2, medium: 20, large: 60, largest: 200}
    "2": {small: 2, medium: 20, large: 60, largest: 200}
    "5": {small: 5, medium: 20, large: 60, largest: 200}
    "10": {small: 10, medium: 20, large: 60, largest: 200}
    "20": {small: 20, medium: 20, large: 60, largest: 200}
    "50": {small: 50, medium: 50, large: 60, largest: 200}
    "100": {small: 100, medium: 100, large: 100, largest: 200}
    "200": {small: 200, medium: 200, large: 200, largest: 200}
  # Least capacity units, by ProvisionedEventsPerSecond. An event takes about five from the table, two from what it
  # enters and leaves again, and one from what it only enters. Only failures and subjects write to the rare indexes.
  LeastUnits:
    "0": {Table: 1, Double: 1, Single: 1, Rare: 1} # Unused, but CloudFormation may look up a branch that it does not take.
    "10": {Table: 50, Double: 20, Single: 10, Rare: 5}
    "20": {Table: 100, Double: 40, Single: 20, Rare: 5}
    "50": {Table: 250, Double: 100, Single: 50, Rare: 12}
    "100": {Table: 500, Double: 200, Single: 100, Rare: 25}
    "200": {Table: 1000, Double: 400, Single: 200, Rare: 50}
    "500": {Table: 2500, Double: 1000, Single: 500, Rare: 125}
    "1000": {Table: 5000, Double: 2000, Single: 1000, Rare: 250}
    "2000": {Table: 10000, Double: 4000, Single: 2000, Rare: 500}

Rules:
  ArchitectureIsTheBuilds:
    Assertions:
      - Assert: !Equals [!Ref Architecture, x86_64]
        AssertDescription: This template is not built for that Architecture. Deploy what infra/bundle --architecture makes for it.
  IngestDomainHasCertificate:
    RuleCondition: !Not [!Equals [!Ref IngestDomain, ""]]
    Assertions:
      - Assert: !Not [!Equals [!Ref IngestCertificateArn, ""]]
        AssertDescription: IngestDomain needs IngestCertificateArn
  ApiDomainHasCertificate:
    RuleCondition: !Not [!Equals [!Ref ApiDomain, ""]]
    Assertions:
      - Assert: !Not [!Equals [!Ref ApiCertificateArn, ""]]
        AssertDescription: ApiDomain needs ApiCertificateArn
  KeptOutboxHasItsStream:
    Assertions:
      - Assert: !Or
          - !And [!Equals [!Ref KeptOutboxTableName, ""], !Equals [!Ref KeptOutboxStreamArn, ""]]
          - !And [!Not [!Equals [!Ref KeptOutboxTableName, ""]], !Not [!Equals [!Ref KeptOutboxStreamArn, ""]]]
        AssertDescription: Give both KeptOutboxTableName and KeptOutboxStreamArn, or neither.
  DisablingExecuteApiLeavesAnAddress:
    RuleCondition: !Equals [!Ref DisableExecuteApi, "true"]
    Assertions:
      - Assert: !Or [!Not [!Equals [!Ref IngestDomain, ""]], !Not [!Equals [!Ref ApiDomain, ""]]]
        AssertDescription: DisableExecuteApi needs IngestDomain or ApiDomain
  GatewayEndpointsHaveTheirVpc:
    RuleCondition: !Not [{"Fn::EachMemberEquals": [!Ref GatewayEndpointRouteTableIds, ""]}]
    Assertions:
      - Assert: !Not [!Equals [!Ref VpcId, ""]]
        AssertDescription: GatewayEndpointRouteTableIds needs VpcId
  PublishSourcesHaveTheirQueue:
    RuleCondition: !Not [{"Fn::EachMemberEquals": [!Ref PublishSourceArns, ""]}]
    Assertions:
      - Assert: !Equals [!Ref CreatePublishQueue, "true"]
        AssertDescription: PublishSourceArns needs CreatePublishQueue

Conditions:
  MakesTable: !Equals [!Ref KeptTableName, ""]
  MakesOutbox: !Or [!Equals [!Ref KeptOutboxTableName, ""], !Equals [!Ref KeptOutboxStreamArn, ""]]
  MakesBucket: !Equals [!Ref KeptBucketName, ""]
  MakesKeyRing: !Equals [!Ref KeptKeyRingArn, ""]
  LogsIngest: !Equals [!Ref IngestAccessLog, "true"]
  HasDashboard: !Equals [!Ref CreateDashboard, "true"]
  HasAlarmEmail: !Not [!Equals [!Ref AlarmEmail, ""]]
  HasNoticeEmail: !Not [!Equals [!Ref NoticeEmail, ""]]
  HasMailFrom: !Not [!Equals [!Ref MailFrom, ""]]
  HasLogo: !Not [!Equals [!Ref Logo, ""]]
  HasExtraSecrets: !Not [!Equals [!Select [0, !Ref ExtraSecretArns], ""]]
  HasExtraQueues: !Not [!Equals [!Select [0, !Ref ExtraQueueArns], ""]]
  HasExtraTopics: !Not [!Equals [!Select [0, !Ref ExtraTopicArns], ""]]
  HasExtraEventBuses: !Not [!Equals [!Select [0, !Ref ExtraEventBusArns], ""]]
  HasExtraKeys: !Not [!Equals [!Select [0, !Ref ExtraKeyArns], ""]]
  HasDestinationRoles: !Not [!Equals [!Select [0, !Ref DestinationRoleArns], ""]]
  HasIngestDomain: !And [!Not [!Equals [!Ref IngestDomain, ""]], !Not [!Equals [!Ref IngestCertificateArn, ""]]]
  HasApiDomain: !And [!Not [!Equals [!Ref ApiDomain, ""]], !Not [!Equals [!Ref ApiCertificateArn, ""]]]
  HasBoundary: !Not [!Equals [!Ref PermissionsBoundaryArn, ""]]
  HasKey: !Not [!Equals [!Ref KmsKeyArn, ""]]
  # Either list is enough, so that Lambda refuses a deploy that lacks the other.
  IsInVpc: !Or [!Not [!Equals [!Select [0, !Ref SubnetIds], ""]], !Not [!Equals [!Select [0, !Ref SecurityGroupIds], ""]]]
  AddsGatewayEndpoints: !Not [!Equals [!Select [0, !Ref GatewayEndpointRouteTableIds], ""]]
  ProtectsTables: !Equals [!Ref DeletionProtection, "true"]
  RequiresTls: !Equals [!Ref RequireTls, "true"]
  HasPublishQueue: !Equals [!Ref CreatePublishQueue, "true"]
  HasKeyOnPublishQueue: !And [!Condition HasPublishQueue, !Condition HasKey]
  HasPublishSources: !Not [!Equals [!Select [0, !Ref PublishSourceArns], ""]]
  HasPublishQueuePolicy: !And [!Condition HasPublishQueue, !Or [!Condition HasPublishSources, !Condition RequiresTls]]
  Traces: !Equals [!Ref XRayTracing, "true"]
  HasOtlpHeaders: !Not [!Equals [!Ref OtlpHeadersSecretArn, ""]]
  ExportsHistory: !Equals [!Ref ExportHistory, "true"]
  HidesIngestApi: !And [!Condition HasIngestDomain, !Equals [!Ref DisableExecuteApi, "true"]]
  HidesManagementApi: !And [!Condition HasApiDomain, !Equals [!Ref DisableExecuteApi, "true"]]
  ReservesConcurrency: !Not [!Equals [!Ref ReceiverReservedConcurrency, "0"]]
  PollsOnDemand: !Equals [!Ref ProvisionedPollers, "0"]
  ProvisionsPollers: !Not [!Condition PollsOnDemand]
  ProvisionsTables: !Not [!Equals [!Ref ProvisionedEventsPerSecond, "0"]]
  IsWarmed: !Not [!Equals [!Ref WarmThroughput, "0"]]
  RotatesKeyRing: !Not [!Equals [!Ref KeyRingRotationDays, "0"]]
  RotatesApiKey: !Not [!Equals [!Ref ApiKeyRotationDays, "0"]]

Globals:
  Function:
    CodeUri: functions
    Handler: bootstrap
    Runtime: provided.al2023
    Architectures: [x86_64] # No parameter, which sam build and sam deploy could be given differently. infra/bundle sets it.
    MemorySize: 256
    Tracing: !If [Traces, Active, PassThrough]
    LoggingConfig:
      LogGroup: !Ref Logs
      LogFormat: JSON # Lambda filters by level only in this format.
      SystemLogLevel: WARN # Drops its own lines for each invocation that ends well.
      ApplicationLogLevel: INFO # A line of metrics has no level and counts as INFO, so WARN would silence the alarms.
    Environment:
      Variables:
        ULAK_STACK: !Ref AWS::StackName
        ULAK_TABLE: !If [MakesTable, !Ref Table, !Ref KeptTableName]
        ULAK_OUTBOX_TABLE: !If [MakesOutbox, !Ref OutboxTable, !Ref KeptOutboxTableName]
        ULAK_INBOX_QUEUE: !Ref InboxQueue
        ULAK_DELIVERY_QUEUE: !Ref DeliveryQueue
        ULAK_JOB_QUEUE: !Ref JobQueue
        ULAK_APP_QUEUE: !Ref AppQueue
        ULAK_BUCKET: !If [MakesBucket, !Ref Bucket, !Ref KeptBucketName]
        ULAK_KEY_RING: !If [MakesKeyRing, !GetAtt KeyRing.Id, !Ref KeptKeyRingArn]
        ULAK_API_KEY_SECRET: !GetAtt ApiKey.Id
        ULAK_SECRET_PREFIX: !Sub ulak/${AWS::StackName}/source/
        ULAK_NOTICE_TOPIC: !Ref NoticeTopic
        ULAK_INGEST_URL: !If [HasIngestDomain, !Sub "https://${IngestDomain}", !GetAtt IngestApi.ApiEndpoint]
        ULAK_API_URL: !If [HasApiDomain, !Sub "https://${ApiDomain}", !GetAtt ManagementApi.ApiEndpoint]
        ULAK_MAIL_FROM: !Ref MailFrom
        ULAK_RETENTION_DAYS: !Ref RetentionDays
        ULAK_MAX_ENDPOINTS: !Ref MaxEndpoints
        ULAK_ALLOWED_RANGES: !Ref AllowedRanges
        ULAK_DEFAULT_SIGNING: !Ref DefaultSigning
        ULAK_DEFAULT_HEADER_PREFIX: !Ref DefaultHeaderPrefix
        ULAK_DEFAULT_RETRY: !Ref DefaultRetry
        ULAK_DEFAULT_BODY: !Ref DefaultBody
        ULAK_DEFAULT_BREAKER: !Ref DefaultBreaker
        ULAK_DEFAULT_TIMEOUT_SECONDS: !Ref DefaultTimeoutSeconds
        ULAK_DESTINATION_ROLES: !Join [",", !Ref DestinationRoleArns]
        ULAK_API_KEY_OVERLAP_SECONDS: !Ref ApiKeyOverlapSeconds
        ULAK_PRODUCT_NAME: !Ref ProductName

Resources:
  # ---------------------------------------------------------------------------------------------------------------
  # Data. All of it outlives the stack, as does the key ring without which endpoint secrets cannot be read. A first
  # deploy that fails takes it away again, except for the tables: deleting a protected one would fail the rollback.
  # ---------------------------------------------------------------------------------------------------------------

  Table:
    Type: AWS::DynamoDB::Table
    Condition: MakesTable
    DeletionPolicy: Retain
    UpdateReplacePolicy: Retain
    Properties:
      BillingMode: !If [ProvisionsTables, PROVISIONED, PAY_PER_REQUEST]
      ProvisionedThroughput: !If
        - ProvisionsTables
        - ReadCapacityUnits: !FindInMap [LeastUnits, !Ref ProvisionedEventsPerSecond, Table]
          WriteCapacityUnits: !FindInMap [LeastUnits, !Ref ProvisionedEventsPerSecond, Table]
        - !Ref AWS::NoValue
      DeletionProtectionEnabled: !If [ProtectsTables, true, !Ref AWS::NoValue]
      SSESpecification: !If [HasKey, {SSEEnabled: true, SSEType: KMS, KMSMasterKeyId: !Ref KmsKeyArn}, !Ref AWS::NoValue]
      ResourcePolicy: !If
        - RequiresTls
        - PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Deny
                Principal: "*"
                Action: dynamodb:*
                Resource: "*"
                Condition: {Bool: {"aws:SecureTransport": "false", "aws:PrincipalIsAWSService": "false"}}
        - !Ref AWS::NoValue
      WarmThroughput: !If [IsWarmed, {WriteUnitsPerSecond: !Ref WarmThroughput}, !Ref AWS::NoValue]
      PointInTimeRecoverySpecification: {PointInTimeRecoveryEnabled: true}
      TimeToLiveSpecification: {AttributeName: ttl, Enabled: true}
      KeySchema: [{AttributeName: pk, KeyType: HASH}, {AttributeName: sk, KeyType: RANGE}]
      AttributeDefinitions:
        - {AttributeName: pk, AttributeType: S}
        - {AttributeName: sk, AttributeType: S}
        - {AttributeName: k1, AttributeType: S}
        - {AttributeName: s1, AttributeType: S}
        - {AttributeName: k2, AttributeType: S}
        - {AttributeName: s2, AttributeType: S}
        - {AttributeName: k3, AttributeType: S}
        - {AttributeName: s3, AttributeType: S}
        - {AttributeName: k4, AttributeType: S}
        - {AttributeName: s4, AttributeType: S}
        - {AttributeName: k5, AttributeType: S}
        - {AttributeName: s5, AttributeType: S}
        - {AttributeName: k6, AttributeType: S}
        - {AttributeName: s6, AttributeType: S}
      # CloudFormation adds one index an update, which would break upgrades that skip a release. So all are declared
      # from the start, under names that do not tie them to a use.
      GlobalSecondaryIndexes:
        - IndexName: ix1
          KeySchema: [{AttributeName: k1, KeyType: HASH}, {AttributeName: s1, KeyType: RANGE}]
          Projection: {ProjectionType: KEYS_ONLY}
          ProvisionedThroughput: !If
            - ProvisionsTables
            - ReadCapacityUnits: !FindInMap [LeastUnits, !Ref ProvisionedEventsPerSecond, Rare]
              WriteCapacityUnits: !FindInMap [LeastUnits, !Ref ProvisionedEventsPerSecond, Double]
            - !Ref AWS::NoValue
          WarmThroughput: !If [IsWarmed, {WriteUnitsPerSecond: !Ref WarmThroughput}, !Ref AWS::NoValue]
        - IndexName: ix2
          KeySchema: [{AttributeName: k2, KeyType: HASH}, {AttributeName: s2, KeyType: RANGE}]
          Projection: {ProjectionType: KEYS_ONLY}
          ProvisionedThroughput: !If
            - ProvisionsTables
            - ReadCapacityUnits: !FindInMap [LeastUnits, !Ref ProvisionedEventsPerSecond, Rare]
              WriteCapacityUnits: !FindInMap [LeastUnits, !Ref ProvisionedEventsPerSecond, Single]
            - !Ref AWS::NoValue
          WarmThroughput: !If [IsWarmed, {WriteUnitsPerSecond: !Ref WarmThroughput}, !Ref AWS::NoValue]
        - IndexName: ix3
          KeySchema: [{AttributeName: k3, KeyType: HASH}, {AttributeName: s3, KeyType: RANGE}]
          Projection: {ProjectionType: KEYS_ONLY}
          ProvisionedThroughput: !If
            - ProvisionsTables
            - ReadCapacityUnits: !FindInMap [LeastUnits, !Ref ProvisionedEventsPerSecond, Rare]
              WriteCapacityUnits: !FindInMap [LeastUnits, !Ref ProvisionedEventsPerSecond, Single]
            - !Ref AWS::NoValue
          WarmThroughput: !If [IsWarmed, {WriteUnitsPerSecond: !Ref WarmThroughput}, !Ref AWS::NoValue]
        - IndexName: ix4
          KeySchema: [{AttributeName: k4, KeyType: HASH}, {AttributeName: s4, KeyType: RANGE}]
          Projection: {ProjectionType: KEYS_ONLY}
          ProvisionedThroughput: !If
            - ProvisionsTables
            - ReadCapacityUnits: !FindInMap [LeastUnits, !Ref ProvisionedEventsPerSecond, Rare]
              WriteCapacityUnits: !FindInMap [LeastUnits, !Ref ProvisionedEventsPerSecond, Rare]
            - !Ref AWS::NoValue
        - IndexName: ix5
          KeySchema: [{AttributeName: k5, KeyType: HASH}, {AttributeName: s5, KeyType: RANGE}]
          Projection: {ProjectionType: KEYS_ONLY}
          ProvisionedThroughput: !If
            - ProvisionsTables
            - ReadCapacityUnits: !FindInMap [LeastUnits, !Ref ProvisionedEventsPerSecond, Rare]
              WriteCapacityUnits: !FindInMap [LeastUnits, !Ref ProvisionedEventsPerSecond, Rare]
            - !Ref AWS::NoValue
        - IndexName: ix6
          KeySchema: [{AttributeName: k6, KeyType: HASH}, {AttributeName: s6, KeyType: RANGE}]
          Projection: {ProjectionType: KEYS_ONLY}
          ProvisionedThroughput: !If
            - ProvisionsTables
            - ReadCapacityUnits: !FindInMap [LeastUnits, !Ref ProvisionedEventsPerSecond, Rare]
              WriteCapacityUnits: !FindInMap [LeastUnits, !Ref ProvisionedEventsPerSecond, Rare]
            - !Ref AWS::NoValue

  OutboxTable:
    Type: AWS::DynamoDB::Table
    Condition: MakesOutbox
    DeletionPolicy: Retain
    UpdateReplacePolicy: Retain
    Properties:
      BillingMode: !If [ProvisionsTables, PROVISIONED, PAY_PER_REQUEST]
      ProvisionedThroughput: !If
        - ProvisionsTables
        - ReadCapacityUnits: !FindInMap [LeastUnits, !Ref ProvisionedEventsPerSecond, Single]
          WriteCapacityUnits: !FindInMap [LeastUnits, !Ref ProvisionedEventsPerSecond, Double]
        - !Ref AWS::NoValue
      DeletionProtectionEnabled: !If [ProtectsTables, true, !Ref AWS::NoValue]
      SSESpecification: !If [HasKey, {SSEEnabled: true, SSEType: KMS, KMSMasterKeyId: !Ref KmsKeyArn}, !Ref AWS::NoValue]
      ResourcePolicy: !If
        - RequiresTls
        - PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Deny
                Principal: "*"
                Action: dynamodb:*
                Resource: "*"
                Condition: {Bool: {"aws:SecureTransport": "false", "aws:PrincipalIsAWSService": "false"}}
        - !Ref AWS::NoValue
      WarmThroughput: !If [IsWarmed, {WriteUnitsPerSecond: !Ref WarmThroughput}, !Ref AWS::NoValue]
      PointInTimeRecoverySpecification: {PointInTimeRecoveryEnabled: true}
      KeySchema: [{AttributeName: id, KeyType: HASH}, {AttributeName: tenant, KeyType: RANGE}]
      AttributeDefinitions:
        - {AttributeName: id, AttributeType: S}
        - {AttributeName: tenant, AttributeType: S}
      # The stream only wakes the deliverer, which reads each row back.
      StreamSpecification: {StreamViewType: KEYS_ONLY}

  # Large received bodies. No lifecycle rule could tell that an old event is still pending or was replayed, so there is
  # none: the worker deletes each object once no event and no queued message can need it.
  Bucket:
    Type: AWS::S3::Bucket
    Condition: MakesBucket
    Metadata:
      checkov:
        skip:
          - {id: CKV_AWS_18, comment: "The activity trail records each reveal, and CloudTrail can log the rest."}
          - {id: CKV_AWS_21, comment: "An old version would outlive an erasure."}
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      PublicAccessBlockConfiguration:
        BlockPublicAcls: true
        BlockPublicPolicy: true
        IgnorePublicAcls: true
        RestrictPublicBuckets: true
      BucketEncryption: !If
        - HasKey
        - ServerSideEncryptionConfiguration:
            - ServerSideEncryptionByDefault: {SSEAlgorithm: "aws:kms", KMSMasterKeyID: !Ref KmsKeyArn}
              BucketKeyEnabled: true
        - !Ref AWS::NoValue

  # Here and in the other TLS policies, AWS's own services are exempt: their calls may not say how they travelled.
  BucketTlsPolicy:
    Type: AWS::S3::BucketPolicy
    Condition: RequiresTls
    Properties:
      Bucket: !If [MakesBucket, !Ref Bucket, !Ref KeptBucketName]
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Deny
            Principal: "*"
            Action: s3:*
            Resource:
              - !If [MakesBucket, !GetAtt Bucket.Arn, !Sub "arn:${AWS::Partition}:s3:::${KeptBucketName}"]
              - !If [MakesBucket, !Sub "${Bucket.Arn}/*", !Sub "arn:${AWS::Partition}:s3:::${KeptBucketName}/*"]
            Condition: {Bool: {"aws:SecureTransport": "false", "aws:PrincipalIsAWSService": "false"}}

  KeyRing:
    Type: AWS::SecretsManager::Secret
    Condition: MakesKeyRing
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      Description: Keys that seal Ulak's endpoint secrets. Without them nothing can be signed.
      KmsKeyId: !If [HasKey, !Ref KmsKeyArn, !Ref AWS::NoValue]
      # Never edit this block: CloudFormation would replace the whole ring with one new key.
      GenerateSecretString:
        SecretStringTemplate: "{}"
        GenerateStringKey: "1"
        PasswordLength: 64
        ExcludePunctuation: true

  ApiKey:
    Type: AWS::SecretsManager::Secret
    Properties:
      Description: Bearer key of Ulak's management API
      KmsKeyId: !If [HasKey, !Ref KmsKeyArn, !Ref AWS::NoValue]
      GenerateSecretString:
        PasswordLength: 48
        ExcludePunctuation: true

  # The logo is no secret, but it would take half of the 4 KB that a function's environment may have.
  LogoSecret:
    Type: AWS::SecretsManager::Secret
    Condition: HasLogo
    Properties:
      Description: The logo of Ulak's portal
      KmsKeyId: !If [HasKey, !Ref KmsKeyArn, !Ref AWS::NoValue]
      SecretString: !Ref Logo

  ReadLogoPolicy:
    Type: AWS::IAM::ManagedPolicy
    Condition: HasLogo
    Properties:
      PolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Action: "secretsmanager:GetSecretValue", Resource: !GetAtt LogoSecret.Id}]

  # ---------------------------------------------------------------------------------------------------------------
  # Auto scaling of provisioned capacity, for the reads and the writes of each table and index. A kept table gets it
  # too, since a restored copy has its source's capacity and none of its scaling. 40,000 is DynamoDB's usual quota.
  # ---------------------------------------------------------------------------------------------------------------

  TableReadRange:
    Type: AWS::ApplicationAutoScaling::ScalableTarget
    Condition: ProvisionsTables
    Properties:
      ServiceNamespace: dynamodb
      ResourceId: !If [MakesTable, !Sub "table/${Table}", !Sub "table/${KeptTableName}"]
      ScalableDimension: dynamodb:table:ReadCapacityUnits
      MinCapacity: !FindInMap [LeastUnits, !Ref ProvisionedEventsPerSecond, Table]
      MaxCapacity: 40000

  TableReadScaling:
    Type: AWS::ApplicationAutoScaling::ScalingPolicy
    Condition: ProvisionsTables
    Properties:
      PolicyName: reads
      PolicyType: TargetTrackingScaling
      ScalingTargetId: !Ref TableReadRange
      TargetTrackingScalingPolicyConfiguration:
        {TargetValue: 70, PredefinedMetricSpecification: {PredefinedMetricType: DynamoDBReadCapacityUtilization}}

  TableWriteRange:
    Type: AWS::ApplicationAutoScaling::ScalableTarget
    Condition: ProvisionsTables
    Properties:
      ServiceNamespace: dynamodb
      ResourceId: !If [MakesTable, !Sub "table/${Table}", !Sub "table/${KeptTableName}"]
      ScalableDimension: dynamodb:table:WriteCapacityUnits
      MinCapacity: !FindInMap [LeastUnits, !Ref ProvisionedEventsPerSecond, Table]
      MaxCapacity: 40000

  TableWriteScaling:
    Type: AWS::ApplicationAutoScaling::ScalingPolicy
    Condition: ProvisionsTables
    Properties:
      PolicyName: writes
      PolicyType: TargetTrackingScaling
      ScalingTargetId: !Ref TableWriteRange
      TargetTrackingScalingPolicyConfiguration:
        {TargetValue: 70, PredefinedMetricSpecification: {PredefinedMetricType: DynamoDBWriteCapacityUtilization}}

  OutboxReadRange:
    Type: AWS::ApplicationAutoScaling::ScalableTarget
    Condition: ProvisionsTables
    Properties:
      ServiceNamespace: dynamodb
      ResourceId: !If [MakesOutbox, !Sub "table/${OutboxTable}", !Sub "table/${KeptOutboxTableName}"]
      ScalableDimension: dynamodb:table:ReadCapacityUnits
      MinCapacity: !FindInMap [LeastUnits, !Ref ProvisionedEventsPerSecond, Single]
      MaxCapacity: 40000

  OutboxReadScaling:
    Type: AWS::ApplicationAutoScaling::ScalingPolicy
    Condition: ProvisionsTables
    Properties:
      PolicyName: reads
      PolicyType: TargetTrackingScaling
      ScalingTargetId: !Ref OutboxReadRange
      TargetTrackingScalingPolicyConfiguration:
        {TargetValue: 70, PredefinedMetricSpecification: {PredefinedMetricType: DynamoDBReadCapacityUtilization}}

  OutboxWriteRange:
    Type: AWS::ApplicationAutoScaling::ScalableTarget
    Condition: ProvisionsTables
    Properties:
      ServiceNamespace: dynamodb
      ResourceId: !If [MakesOutbox, !Sub "table/${OutboxTable}", !Sub "table/${KeptOutboxTableName}"]
      ScalableDimension: dynamodb:table:WriteCapacityUnits
      MinCapacity: !FindInMap [LeastUnits, !Ref ProvisionedEventsPerSecond, Double]
      MaxCapacity: 40000

  OutboxWriteScaling:
    Type: AWS::ApplicationAutoScaling::ScalingPolicy
    Condition: ProvisionsTables
    Properties:
      PolicyName: writes
      PolicyType: TargetTrackingScaling
      ScalingTargetId: !Ref OutboxWriteRange
      TargetTrackingScalingPolicyConfiguration:
        {TargetValue: 70, PredefinedMetricSpecification: {PredefinedMetricType: DynamoDBWriteCapacityUtilization}}

  Index1ReadRange:
    Type: AWS::ApplicationAutoScaling::ScalableTarget
    Condition: ProvisionsTables
    Properties:
      ServiceNamespace: dynamodb
      ResourceId: !If [MakesTable, !Sub "table/${Table}/index/ix1", !Sub "table/${KeptTableName}/index/ix1"]
      ScalableDimension: dynamodb:index:ReadCapacityUnits
      MinCapacity: !FindInMap [LeastUnits, !Ref ProvisionedEventsPerSecond, Rare]
      MaxCapacity: 40000

  Index1ReadScaling:
    Type: AWS::ApplicationAutoScaling::ScalingPolicy
    Condition: ProvisionsTables
    Properties:
      PolicyName: reads
      PolicyType: TargetTrackingScaling
      ScalingTargetId: !Ref Index1ReadRange
      TargetTrackingScalingPolicyConfiguration:
        {TargetValue: 70, PredefinedMetricSpecification: {PredefinedMetricType: DynamoDBReadCapacityUtilization}}

  Index1WriteRange:
    Type: AWS::ApplicationAutoScaling::ScalableTarget
    Condition: ProvisionsTables
    Properties:
      ServiceNamespace: dynamodb
      ResourceId: !If [MakesTable, !Sub "table/${Table}/index/ix1", !Sub "table/${KeptTableName}/index/ix1"]
      ScalableDimension: dynamodb:index:WriteCapacityUnits
      MinCapacity: !FindInMap [LeastUnits, !Ref ProvisionedEventsPerSecond, Double]
      MaxCapacity: 40000

  Index1WriteScaling:
    Type: AWS::ApplicationAutoScaling::ScalingPolicy
    Condition: ProvisionsTables
    Properties:
      PolicyName: writes
      PolicyType: TargetTrackingScaling
      ScalingTargetId: !Ref Index1WriteRange
      TargetTrackingScalingPolicyConfiguration:
        {TargetValue: 70, PredefinedMetricSpecification: {PredefinedMetricType: DynamoDBWriteCapacityUtilization}}

  Index2ReadRange:
    Type: AWS::ApplicationAutoScaling::ScalableTarget
    Condition: ProvisionsTables
    Properties:
      ServiceNamespace: dynamodb
      ResourceId: !If [MakesTable, !Sub "table/${Table}/index/ix2", !Sub "table/${KeptTableName}/index/ix2"]
      ScalableDimension: dynamodb:index:ReadCapacityUnits
      MinCapacity: !FindInMap [LeastUnits, !Ref ProvisionedEventsPerSecond, Rare]
      MaxCapacity: 40000

  Index2ReadScaling:
    Type: AWS::ApplicationAutoScaling::ScalingPolicy
    Condition: ProvisionsTables
    Properties:
      PolicyName: reads
      PolicyType: TargetTrackingScaling
      ScalingTargetId: !Ref Index2ReadRange
      TargetTrackingScalingPolicyConfiguration:
        {TargetValue: 70, PredefinedMetricSpecification: {PredefinedMetricType: DynamoDBReadCapacityUtilization}}

  Index2WriteRange:
    Type: AWS::ApplicationAutoScaling::ScalableTarget
    Condition: ProvisionsTables
    Properties:
      ServiceNamespace: dynamodb
      ResourceId: !If [MakesTable, !Sub "table/${Table}/index/ix2", !Sub "table/${KeptTableName}/index/ix2"]
      ScalableDimension: dynamodb:index:WriteCapacityUnits
      MinCapacity: !FindInMap [LeastUnits, !Ref ProvisionedEventsPerSecond, Single]
      MaxCapacity: 40000

  Index2WriteScaling:
    Type: AWS::ApplicationAutoScaling::ScalingPolicy
    Condition: ProvisionsTables
    Properties:
      PolicyName: writes
      PolicyType: TargetTrackingScaling
      ScalingTargetId: !Ref Index2WriteRange
      TargetTrackingScalingPolicyConfiguration:
        {TargetValue: 70, PredefinedMetricSpecification: {PredefinedMetricType: DynamoDBWriteCapacityUtilization}}

  Index3ReadRange:
    Type: AWS::ApplicationAutoScaling::ScalableTarget
    Condition: ProvisionsTables
    Properties:
      ServiceNamespace: dynamodb
      ResourceId: !If [MakesTable, !Sub "table/${Table}/index/ix3", !Sub "table/${KeptTableName}/index/ix3"]
      ScalableDimension: dynamodb:index:ReadCapacityUnits
      MinCapacity: !FindInMap [LeastUnits, !Ref ProvisionedEventsPerSecond, Rare]
      MaxCapacity: 40000

  Index3ReadScaling:
    Type: AWS::ApplicationAutoScaling::ScalingPolicy
    Condition: ProvisionsTables
    Properties:
      PolicyName: reads
      PolicyType: TargetTrackingScaling
      ScalingTargetId: !Ref Index3ReadRange
      TargetTrackingScalingPolicyConfiguration:
        {TargetValue: 70, PredefinedMetricSpecification: {PredefinedMetricType: DynamoDBReadCapacityUtilization}}

  Index3WriteRange:
    Type: AWS::ApplicationAutoScaling::ScalableTarget
    Condition: ProvisionsTables
    Properties:
      ServiceNamespace: dynamodb
      ResourceId: !If [MakesTable, !Sub "table/${Table}/index/ix3", !Sub "table/${KeptTableName}/index/ix3"]
      ScalableDimension: dynamodb:index:WriteCapacityUnits
      MinCapacity: !FindInMap [LeastUnits, !Ref ProvisionedEventsPerSecond, Single]
      MaxCapacity: 40000

  Index3WriteScaling:
    Type: AWS::ApplicationAutoScaling::ScalingPolicy
    Condition: ProvisionsTables
    Properties:
      PolicyName: writes
      PolicyType: TargetTrackingScaling
      ScalingTargetId: !Ref Index3WriteRange
      TargetTrackingScalingPolicyConfiguration:
        {TargetValue: 70, PredefinedMetricSpecification: {PredefinedMetricType: DynamoDBWriteCapacityUtilization}}

  Index4ReadRange:
    Type: AWS::ApplicationAutoScaling::ScalableTarget
    Condition: ProvisionsTables
    Properties:
      ServiceNamespace: dynamodb
      ResourceId: !If [MakesTable, !Sub "table/${Table}/index/ix4", !Sub "table/${KeptTableName}/index/ix4"]
      ScalableDimension: dynamodb:index:ReadCapacityUnits
      MinCapacity: !FindInMap [LeastUnits, !Ref ProvisionedEventsPerSecond, Rare]
      MaxCapacity: 40000

  Index4ReadScaling:
    Type: AWS::ApplicationAutoScaling::ScalingPolicy
    Condition: ProvisionsTables
    Properties:
      PolicyName: reads
      PolicyType: TargetTrackingScaling
      ScalingTargetId: !Ref Index4ReadRange
      TargetTrackingScalingPolicyConfiguration:
        {TargetValue: 70, PredefinedMetricSpecification: {PredefinedMetricType: DynamoDBReadCapacityUtilization}}

  Index4WriteRange:
    Type: AWS::ApplicationAutoScaling::ScalableTarget
    Condition: ProvisionsTables
    Properties:
      ServiceNamespace: dynamodb
      ResourceId: !If [MakesTable, !Sub "table/${Table}/index/ix4", !Sub "table/${KeptTableName}/index/ix4"]
      ScalableDimension: dynamodb:index:WriteCapacityUnits
      MinCapacity: !FindInMap [LeastUnits, !Ref ProvisionedEventsPerSecond, Rare]
      MaxCapacity: 40000

  Index4WriteScaling:
    Type: AWS::ApplicationAutoScaling::ScalingPolicy
    Condition: ProvisionsTables
    Properties:
      PolicyName: writes
      PolicyType: TargetTrackingScaling
      ScalingTargetId: !Ref Index4WriteRange
      TargetTrackingScalingPolicyConfiguration:
        {TargetValue: 70, PredefinedMetricSpecification: {PredefinedMetricType: DynamoDBWriteCapacityUtilization}}

  Index5ReadRange:
    Type: AWS::ApplicationAutoScaling::ScalableTarget
    Condition: ProvisionsTables
    Properties:
      ServiceNamespace: dynamodb
      ResourceId: !If [MakesTable, !Sub "table/${Table}/index/ix5", !Sub "table/${KeptTableName}/index/ix5"]
      ScalableDimension: dynamodb:index:ReadCapacityUnits
      MinCapacity: !FindInMap [LeastUnits, !Ref ProvisionedEventsPerSecond, Rare]
      MaxCapacity: 40000

  Index5ReadScaling:
    Type: AWS::ApplicationAutoScaling::ScalingPolicy
    Condition: ProvisionsTables
    Properties:
      PolicyName: reads
      PolicyType: TargetTrackingScaling
      ScalingTargetId: !Ref Index5ReadRange
      TargetTrackingScalingPolicyConfiguration:
        {TargetValue: 70, PredefinedMetricSpecification: {PredefinedMetricType: DynamoDBReadCapacityUtilization}}

  Index5WriteRange:
    Type: AWS::ApplicationAutoScaling::ScalableTarget
    Condition: ProvisionsTables
    Properties:
      ServiceNamespace: dynamodb
      ResourceId: !If [MakesTable, !Sub "table/${Table}/index/ix5", !Sub "table/${KeptTableName}/index/ix5"]
      ScalableDimension: dynamodb:index:WriteCapacityUnits
      MinCapacity: !FindInMap [LeastUnits, !Ref ProvisionedEventsPerSecond, Rare]
      MaxCapacity: 40000

  Index5WriteScaling:
    Type: AWS::ApplicationAutoScaling::ScalingPolicy
    Condition: ProvisionsTables
    Properties:
      PolicyName: writes
      PolicyType: TargetTrackingScaling
      ScalingTargetId: !Ref Index5WriteRange
      TargetTrackingScalingPolicyConfiguration:
        {TargetValue: 70, PredefinedMetricSpecification: {PredefinedMetricType: DynamoDBWriteCapacityUtilization}}

  Index6ReadRange:
    Type: AWS::ApplicationAutoScaling::ScalableTarget
    Condition: ProvisionsTables
    Properties:
      ServiceNamespace: dynamodb
      ResourceId: !If [MakesTable, !Sub "table/${Table}/index/ix6", !Sub "table/${KeptTableName}/index/ix6"]
      ScalableDimension: dynamodb:index:ReadCapacityUnits
      MinCapacity: !FindInMap [LeastUnits, !Ref ProvisionedEventsPerSecond, Rare]
      MaxCapacity: 40000

  Index6ReadScaling:
    Type: AWS::ApplicationAutoScaling::ScalingPolicy
    Condition: ProvisionsTables
    Properties:
      PolicyName: reads
      PolicyType: TargetTrackingScaling
      ScalingTargetId: !Ref Index6ReadRange
      TargetTrackingScalingPolicyConfiguration:
        {TargetValue: 70, PredefinedMetricSpecification: {PredefinedMetricType: DynamoDBReadCapacityUtilization}}

  Index6WriteRange:
    Type: AWS::ApplicationAutoScaling::ScalableTarget
    Condition: ProvisionsTables
    Properties:
      ServiceNamespace: dynamodb
      ResourceId: !If [MakesTable, !Sub "table/${Table}/index/ix6", !Sub "table/${KeptTableName}/index/ix6"]
      ScalableDimension: dynamodb:index:WriteCapacityUnits
      MinCapacity: !FindInMap [LeastUnits, !Ref ProvisionedEventsPerSecond, Rare]
      MaxCapacity: 40000

  Index6WriteScaling:
    Type: AWS::ApplicationAutoScaling::ScalingPolicy
    Condition: ProvisionsTables
    Properties:
      PolicyName: writes
      PolicyType: TargetTrackingScaling
      ScalingTargetId: !Ref Index6WriteRange
      TargetTrackingScalingPolicyConfiguration:
        {TargetValue: 70, PredefinedMetricSpecification: {PredefinedMetricType: DynamoDBWriteCapacityUtilization}}

  # ---------------------------------------------------------------------------------------------------------------
  # Queues. The first three carry ids only and can be purged without loss. Each hides a message for six of its
  # consumer's timeouts. A dead letter keeps its first enqueue time, so its queue retains for longer.
  # ---------------------------------------------------------------------------------------------------------------

  InboxQueue:
    Type: AWS::SQS::Queue
    Properties:
      VisibilityTimeout: 180
      MessageRetentionPeriod: 604800
      RedrivePolicy: {deadLetterTargetArn: !GetAtt InboxDeadLetters.Arn, maxReceiveCount: 8}
      KmsMasterKeyId: !If [HasKey, !Ref KmsKeyArn, !Ref AWS::NoValue]

  InboxDeadLetters:
    Type: AWS::SQS::Queue
    Properties:
      MessageRetentionPeriod: 1209600
      KmsMasterKeyId: !If [HasKey, !Ref KmsKeyArn, !Ref AWS::NoValue]

  DeliveryQueue:
    Type: AWS::SQS::Queue
    Properties:
      VisibilityTimeout: 300
      MessageRetentionPeriod: 604800
      RedrivePolicy: {deadLetterTargetArn: !GetAtt DeliveryDeadLetters.Arn, maxReceiveCount: 8}
      KmsMasterKeyId: !If [HasKey, !Ref KmsKeyArn, !Ref AWS::NoValue]

  DeliveryDeadLetters:
    Type: AWS::SQS::Queue
    Properties:
      MessageRetentionPeriod: 1209600
      KmsMasterKeyId: !If [HasKey, !Ref KmsKeyArn, !Ref AWS::NoValue]

  JobQueue:
    Type: AWS::SQS::Queue
    Properties:
      VisibilityTimeout: 300
      MessageRetentionPeriod: 604800
      RedrivePolicy: {deadLetterTargetArn: !GetAtt JobDeadLetters.Arn, maxReceiveCount: 8}
      KmsMasterKeyId: !If [HasKey, !Ref KmsKeyArn, !Ref AWS::NoValue]

  JobDeadLetters:
    Type: AWS::SQS::Queue
    Properties:
      MessageRetentionPeriod: 1209600
      KmsMasterKeyId: !If [HasKey, !Ref KmsKeyArn, !Ref AWS::NoValue]

  StreamDeadLetters:
    Type: AWS::SQS::Queue
    Properties:
      MessageRetentionPeriod: 1209600
      KmsMasterKeyId: !If [HasKey, !Ref KmsKeyArn, !Ref AWS::NoValue]

  # These two hold events that your app has yet to handle.
  AppQueue:
    Type: AWS::SQS::Queue
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      VisibilityTimeout: !Ref AppQueueVisibilitySeconds
      MessageRetentionPeriod: 1209600
      RedrivePolicy: {deadLetterTargetArn: !GetAtt AppDeadLetters.Arn, maxReceiveCount: 8}
      KmsMasterKeyId: !If [HasKey, !Ref KmsKeyArn, !Ref AWS::NoValue]

  AppDeadLetters:
    Type: AWS::SQS::Queue
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      MessageRetentionPeriod: 1209600
      KmsMasterKeyId: !If [HasKey, !Ref KmsKeyArn, !Ref AWS::NoValue]

  # These two hold the only copy of events that are yet to be published. A bad event is set aside, so only an outage
  # uses up a message's receives, and they last for two and a half hours.
  PublishQueue:
    Type: AWS::SQS::Queue
    Condition: HasPublishQueue
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      VisibilityTimeout: 180
      MessageRetentionPeriod: 1209600
      RedrivePolicy: {deadLetterTargetArn: !GetAtt PublishDeadLetters.Arn, maxReceiveCount: 50}
      KmsMasterKeyId: !If [HasKey, !Ref KmsKeyArn, !Ref AWS::NoValue]

  PublishDeadLetters:
    Type: AWS::SQS::Queue
    Condition: HasPublishQueue
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      MessageRetentionPeriod: 1209600
      KmsMasterKeyId: !If [HasKey, !Ref KmsKeyArn, !Ref AWS::NoValue]

  # A queue has one policy, and a second would replace the first. So this one holds the rule for TLS too.
  PublishQueuePolicy:
    Type: AWS::SQS::QueuePolicy
    Condition: HasPublishQueuePolicy
    Properties:
      Queues: [!Ref PublishQueue]
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - !If
            - HasPublishSources
            - Effect: Allow
              Principal: {Service: [events.amazonaws.com, sns.amazonaws.com]}
              Action: sqs:SendMessage
              Resource: !GetAtt PublishQueue.Arn
              Condition: {ArnLike: {"aws:SourceArn": !Ref PublishSourceArns}}
            - !Ref AWS::NoValue
          - !If
            - RequiresTls
            - Effect: Deny
              Principal: "*"
              Action: sqs:*
              Resource: "*"
              Condition: {Bool: {"aws:SecureTransport": "false", "aws:PrincipalIsAWSService": "false"}}
            - !Ref AWS::NoValue

  QueueTlsPolicy:
    Type: AWS::SQS::QueuePolicy
    Condition: RequiresTls
    Properties:
      Queues:
        - !Ref InboxQueue
        - !Ref InboxDeadLetters
        - !Ref DeliveryQueue
        - !Ref DeliveryDeadLetters
        - !Ref JobQueue
        - !Ref JobDeadLetters
        - !Ref StreamDeadLetters
        - !Ref AppQueue
        - !Ref AppDeadLetters
        - !If [HasPublishQueue, !Ref PublishDeadLetters, !Ref AWS::NoValue]
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Deny
            Principal: "*"
            Action: sqs:*
            Resource: "*"
            Condition: {Bool: {"aws:SecureTransport": "false", "aws:PrincipalIsAWSService": "false"}}

  # ---------------------------------------------------------------------------------------------------------------
  # Front doors: two APIs, throttled apart, so that publishing and browsing cannot use up what providers need.
  # ---------------------------------------------------------------------------------------------------------------

  IngestApi:
    Type: AWS::ApiGatewayV2::Api
    Properties:
      Name: !Sub ${AWS::StackName}-ingest
      ProtocolType: HTTP
      DisableExecuteApiEndpoint: !If [HidesIngestApi, true, false]

  IngestIntegration:
    Type: AWS::ApiGatewayV2::Integration
    Properties:
      ApiId: !Ref IngestApi
      IntegrationType: AWS_PROXY
      IntegrationUri: !GetAtt ReceiverFunction.Arn
      PayloadFormatVersion: "2.0" # Keeps the raw query, which some providers sign.

  IngestRoute:
    Type: AWS::ApiGatewayV2::Route
    Properties:
      ApiId: !Ref IngestApi
      RouteKey: ANY /in/{proxy+} # Some handshakes are GETs.
      Target: !Sub integrations/${IngestIntegration}

  # What API Gateway turns away never reaches the receiver, so only this log can tell. Paths hold tokens, and stay out.
  IngestAccessLogs:
    Type: AWS::Logs::LogGroup
    Condition: LogsIngest
    DeletionPolicy: Delete
    UpdateReplacePolicy: Retain # The group of release 0.2 had another name, and keeps its lines until they expire.
    Properties:
      # Groups outside this prefix each take room in one resource policy for the Region, which fills up.
      LogGroupName: !Sub
        - /aws/vendedlogs/${AWS::StackName}-ingest-${Uuid}
        - Uuid: !Select [2, !Split [/, !Ref AWS::StackId]]
      RetentionInDays: !Ref LogRetentionDays
      KmsKeyId: !If [HasKey, !Ref KmsKeyArn, !Ref AWS::NoValue]

  TurnedAwayMetric:
    Type: AWS::Logs::MetricFilter
    Condition: LogsIngest
    Properties:
      LogGroupName: !Ref IngestAccessLogs
      # `error` is a dash unless API Gateway made the reply itself. A 404 is a stranger's guess at a path.
      FilterPattern: '{ $.error != "-" && $.status != "404" }'
      MetricTransformations: [{MetricNamespace: !Sub "Ulak/${AWS::StackName}", MetricName: TurnedAway, MetricValue: "1"}]

  IngestStage:
    Type: AWS::ApiGatewayV2::Stage
    Properties:
      ApiId: !Ref IngestApi
      StageName: $default
      AutoDeploy: true
      AccessLogSettings: !If
        - LogsIngest
        - DestinationArn: !GetAtt IngestAccessLogs.Arn
          Format: '{"at":"$context.requestTime","status":"$context.status","error":"$context.error.message","from":"$context.identity.sourceIp","id":"$context.requestId"}'
        - !Ref AWS::NoValue
      DefaultRouteSettings:
        ThrottlingRateLimit: !Ref IngestRateLimit
        ThrottlingBurstLimit: !Ref IngestBurstLimit

  IngestPermission:
    Type: AWS::Lambda::Permission
    Properties:
      FunctionName: !Ref ReceiverFunction
      Action: lambda:InvokeFunction
      Principal: apigateway.amazonaws.com
      SourceArn: !Sub arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${IngestApi}/*

  IngestDomainName:
    Type: AWS::ApiGatewayV2::DomainName
    Condition: HasIngestDomain
    Properties:
      DomainName: !Ref IngestDomain
      DomainNameConfigurations:
        - {CertificateArn: !Ref IngestCertificateArn, EndpointType: REGIONAL, SecurityPolicy: TLS_1_2}

  IngestMapping:
    Type: AWS::ApiGatewayV2::ApiMapping
    Condition: HasIngestDomain
    Properties:
      ApiId: !Ref IngestApi
      DomainName: !Ref IngestDomainName
      Stage: !Ref IngestStage

  ManagementApi:
    Type: AWS::ApiGatewayV2::Api
    Properties:
      Name: !Sub ${AWS::StackName}-management
      ProtocolType: HTTP
      DisableExecuteApiEndpoint: !If [HidesManagementApi, true, false]

  ManagementIntegration:
    Type: AWS::ApiGatewayV2::Integration
    Properties:
      ApiId: !Ref ManagementApi
      IntegrationType: AWS_PROXY
      IntegrationUri: !GetAtt ApiFunction.Arn
      PayloadFormatVersion: "2.0"

  ManagementRoute:
    Type: AWS::ApiGatewayV2::Route
    Properties:
      ApiId: !Ref ManagementApi
      RouteKey: $default
      Target: !Sub integrations/${ManagementIntegration}

  # /iam/{role}/v1/... is the same API. API Gateway checks the caller's policy against the path, which names the role.
  ManagementIamRoute:
    Type: AWS::ApiGatewayV2::Route
    Properties:
      ApiId: !Ref ManagementApi
      RouteKey: ANY /iam/{proxy+}
      AuthorizationType: AWS_IAM
      Target: !Sub integrations/${ManagementIntegration}

  ManagementStage:
    Type: AWS::ApiGatewayV2::Stage
    Metadata:
      checkov:
        skip:
          - {id: CKV_AWS_95, comment: "The activity trail records each change and reveal, with its actor."}
    Properties:
      ApiId: !Ref ManagementApi
      StageName: $default
      AutoDeploy: true
      DefaultRouteSettings:
        ThrottlingRateLimit: !Ref ApiRateLimit
        ThrottlingBurstLimit: !Ref ApiBurstLimit

  ManagementPermission:
    Type: AWS::Lambda::Permission
    Properties:
      FunctionName: !Ref ApiFunction
      Action: lambda:InvokeFunction
      Principal: apigateway.amazonaws.com
      SourceArn: !Sub arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${ManagementApi}/*

  ManagementDomainName:
    Type: AWS::ApiGatewayV2::DomainName
    Condition: HasApiDomain
    Properties:
      DomainName: !Ref ApiDomain
      DomainNameConfigurations:
        - {CertificateArn: !Ref ApiCertificateArn, EndpointType: REGIONAL, SecurityPolicy: TLS_1_2}

  ManagementMapping:
    Type: AWS::ApiGatewayV2::ApiMapping
    Condition: HasApiDomain
    Properties:
      ApiId: !Ref ManagementApi
      DomainName: !Ref ManagementDomainName
      Stage: !Ref ManagementStage

  # ---------------------------------------------------------------------------------------------------------------
  # Functions, each with a role that allows the calls its code makes. On AWS, sqs:SendMessage* is that one action, which
  # covers batches; MiniStack wants a second name for them.
  #
  # The processor, deliverer and worker hold 60-second leases, so none may run longer than 50 seconds. The same three
  # write to their own queues, which Lambda would stop after 16 hops without RecursiveLoop; their code bounds each
  # chain. MaximumConcurrency keeps them from taking the concurrency that the receiver needs.
  #
  # DependsOn orders an update. The roles that reach the table come first, so that in a restore nothing is accepted
  # into the former table once a consumer has left it. Then each function follows those that consume what it writes.
  # The worker and the other consumers feed each other, and it leads: a wake-up that they cannot read yet comes again.
  # ---------------------------------------------------------------------------------------------------------------

  # One group for all functions, so that one search by id tells an event's whole story.
  Logs:
    Type: AWS::Logs::LogGroup
    Properties:
      RetentionInDays: !Ref LogRetentionDays
      KmsKeyId: !If [HasKey, !Ref KmsKeyArn, !Ref AWS::NoValue]

  # Every function has this policy, so it also holds what the options ask of them all.
  WriteLogsPolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: ["logs:CreateLogStream", "logs:PutLogEvents"]
            Resource: !GetAtt Logs.Arn
          - !If
            - HasKey
            - Effect: Allow
              Action: ["kms:Decrypt", "kms:GenerateDataKey"]
              Resource: !Ref KmsKeyArn
              Condition: {StringLike: {"kms:ViaService": [dynamodb.*, logs.*, s3.*, secretsmanager.*, sns.*, sqs.*]}}
            - !Ref AWS::NoValue
          # What was stored stays under the key of its time, also once KmsKeyArn is changed or cleared. So these allow any
          # key, but only for the stack's own data, and only through the service that holds it.
          - Effect: Allow
            Action: kms:Decrypt
            Resource: !Sub arn:${AWS::Partition}:kms:${AWS::Region}:*:key/*
            Condition:
              StringLike:
                kms:ViaService: dynamodb.*
                kms:EncryptionContext:aws:dynamodb:tableName:
                  - !If [MakesTable, !Ref Table, !Ref KeptTableName]
                  - !If [MakesOutbox, !Ref OutboxTable, !Ref KeptOutboxTableName]
          - Effect: Allow
            Action: ["kms:Decrypt", "kms:GenerateDataKey"]
            Resource: !Sub arn:${AWS::Partition}:kms:${AWS::Region}:*:key/*
            Condition:
              StringLike:
                kms:ViaService: s3.*
                kms:EncryptionContext:aws:s3:arn:
                  - !If [MakesBucket, !GetAtt Bucket.Arn, !Sub "arn:${AWS::Partition}:s3:::${KeptBucketName}"]
                  - !If [MakesBucket, !Sub "${Bucket.Arn}/*", !Sub "arn:${AWS::Partition}:s3:::${KeptBucketName}/*"]
          - Effect: Allow
            Action: ["kms:Decrypt", "kms:GenerateDataKey"]
            Resource: !Sub arn:${AWS::Partition}:kms:${AWS::Region}:*:key/*
            Condition:
              StringLike:
                kms:ViaService: secretsmanager.*
                kms:EncryptionContext:SecretARN:
                  - !If [MakesKeyRing, !GetAtt KeyRing.Id, !Ref KeptKeyRingArn]
                  - !GetAtt ApiKey.Id
                  - !Sub arn:${AWS::Partition}:secretsmanager:${AWS::Region}:${AWS::AccountId}:secret:ulak/${AWS::StackName}/source/*
          - Effect: Allow
            Action: kms:Decrypt
            Resource: !Sub arn:${AWS::Partition}:kms:${AWS::Region}:*:key/*
            Condition:
              StringLike:
                kms:ViaService: sqs.*
                kms:EncryptionContext:aws:sqs:arn:
                  - !GetAtt InboxQueue.Arn
                  - !GetAtt DeliveryQueue.Arn
                  - !GetAtt JobQueue.Arn
                  - !If [HasPublishQueue, !GetAtt PublishQueue.Arn, !Ref AWS::NoValue]
          - !If
            - Traces
            - Effect: Allow
              Action: ["xray:PutTraceSegments", "xray:PutTelemetryRecords"]
              Resource: "*" # The actions take no resource.
            - !Ref AWS::NoValue

  # Lambda makes a function's network interfaces under its role. The code itself is denied the same calls.
  JoinVpcPolicy:
    Type: AWS::IAM::ManagedPolicy
    Metadata:
      checkov:
        skip:
          - {id: CKV_AWS_111, comment: "Lambda needs these on every resource. The code itself is denied them."}
    Condition: IsInVpc
    Properties:
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action:
              - ec2:CreateNetworkInterface
              - ec2:DeleteNetworkInterface
              - ec2:DescribeNetworkInterfaces
              - ec2:DescribeSubnets
              - ec2:AssignPrivateIpAddresses
              - ec2:UnassignPrivateIpAddresses
            Resource: "*"
          - Effect: Deny
            Action: ec2:*
            Resource: "*"
            Condition: {"Null": {"lambda:SourceFunctionArn": "false"}}

  # Without these, a function in the VPC pays the NAT gateway for each byte to and from DynamoDB and S3.
  DynamoDbGatewayEndpoint:
    Type: AWS::EC2::VPCEndpoint
    Condition: AddsGatewayEndpoints
    Properties:
      VpcEndpointType: Gateway
      ServiceName: !Sub com.amazonaws.${AWS::Region}.dynamodb
      VpcId: !Ref VpcId
      RouteTableIds: !Ref GatewayEndpointRouteTableIds

  S3GatewayEndpoint:
    Type: AWS::EC2::VPCEndpoint
    Condition: AddsGatewayEndpoints
    Properties:
      VpcEndpointType: Gateway
      ServiceName: !Sub com.amazonaws.${AWS::Region}.s3
      VpcId: !Ref VpcId
      RouteTableIds: !Ref GatewayEndpointRouteTableIds

  ReadSourceSecretsPolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: secretsmanager:GetSecretValue
            Resource: !Sub arn:${AWS::Partition}:secretsmanager:${AWS::Region}:${AWS::AccountId}:secret:ulak/${AWS::StackName}/source/*
          - !If
            - HasExtraSecrets
            - Effect: Allow
              Action: secretsmanager:GetSecretValue
              Resource: !Ref ExtraSecretArns
            - !Ref AWS::NoValue
          - !If
            - HasExtraKeys
            - Effect: Allow
              Action: kms:Decrypt
              Resource: !Ref ExtraKeyArns
              Condition: {StringLike: {"kms:ViaService": secretsmanager.*}}
            - !Ref AWS::NoValue

  ReadOtlpHeadersPolicy:
    Type: AWS::IAM::ManagedPolicy
    Condition: HasOtlpHeaders
    Properties:
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: secretsmanager:GetSecretValue
            Resource: !Ref OtlpHeadersSecretArn
          - Effect: Allow
            Action: kms:Decrypt
            Resource: !Sub arn:${AWS::Partition}:kms:${AWS::Region}:*:key/*
            Condition:
              StringLike:
                kms:ViaService: secretsmanager.*
                kms:EncryptionContext:SecretARN: !Ref OtlpHeadersSecretArn

  # Subscribers' roles are in other accounts, and each must name this one and its tenant's external id to be of any use.
  AssumeDestinationRolesPolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: sts:AssumeRole
            NotResource: !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:role/*
          - !If
            - HasDestinationRoles
            - Effect: Allow
              Action: sts:AssumeRole
              Resource: !Ref DestinationRoleArns
            - !Ref AWS::NoValue

  ReceiverFunction:
    Type: AWS::Serverless::Function
    DependsOn: ProcessorFunction
    Metadata:
      BuildMethod: rust-cargolambda
      BuildProperties: {Binary: receiver}
      checkov:
        skip:
          - {id: CKV_AWS_115, comment: "ReceiverReservedConcurrency sets it, which a new account cannot afford."}
          - {id: CKV_AWS_116, comment: Its caller waits for the reply.}
          - {id: CKV_AWS_117, comment: "A VPC would slow its start, and it fetches only senders' public keys."}
          - {id: CKV_AWS_173, comment: Its variables hold names and no secret.}
    Properties:
      Description: Verifies and stores providers' webhooks
      Role: !GetAtt ReceiverRole.Arn
      Timeout: 10
      ReservedConcurrentExecutions: !If [ReservesConcurrency, !Ref ReceiverReservedConcurrency, !Ref "AWS::NoValue"]
      Environment:
        Variables:
          ULAK_ORIGIN_SECRET_HASHES: !Ref OriginSecretHashes

  # The receiver faces the internet, so it can reach only its own items and objects. It reads sources and writes none.
  ReceiverRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Principal: {Service: lambda.amazonaws.com}, Action: "sts:AssumeRole"}]
      PermissionsBoundary: !If [HasBoundary, !Ref PermissionsBoundaryArn, !Ref AWS::NoValue]
      ManagedPolicyArns: [!Ref WriteLogsPolicy, !Ref ReadSourceSecretsPolicy]
      Policies:
        - PolicyName: receiver
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: dynamodb:GetItem
                Resource: !If [MakesTable, !GetAtt Table.Arn, !Sub "arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${KeptTableName}"]
                Condition: {"ForAllValues:StringEquals": {"dynamodb:LeadingKeys": [sources]}}
              - Effect: Allow
                Action: ["dynamodb:GetItem", "dynamodb:PutItem", "dynamodb:UpdateItem"]
                Resource: !If [MakesTable, !GetAtt Table.Arn, !Sub "arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${KeptTableName}"]
                Condition:
                  ForAllValues:StringLike:
                    dynamodb:LeadingKeys: ["in_*", "signed#*", "rate#*", "refusals#*", "kept#*", "job_in*"]
              - Effect: Allow
                Action: sqs:SendMessage*
                Resource: [!GetAtt InboxQueue.Arn, !GetAtt JobQueue.Arn] # The second for notices.
              - Effect: Allow
                Action: ["s3:GetObject", "s3:PutObject"] # It compares a retry with what is stored under a former id.
                Resource: !If [MakesBucket, !Sub "${Bucket.Arn}/in/*", !Sub "arn:${AWS::Partition}:s3:::${KeptBucketName}/in/*"]
              - Effect: Allow
                Action: s3:PutObject
                Resource: !If [MakesBucket, !Sub "${Bucket.Arn}/refused/*", !Sub "arn:${AWS::Partition}:s3:::${KeptBucketName}/refused/*"]
              - Effect: Allow
                Action: s3:ListBucket # Without it, a missing body is a 403.
                Resource: !If [MakesBucket, !GetAtt Bucket.Arn, !Sub "arn:${AWS::Partition}:s3:::${KeptBucketName}"]

  ProcessorFunction:
    Type: AWS::Serverless::Function
    DependsOn: DispatcherFunction
    Metadata:
      BuildMethod: rust-cargolambda
      BuildProperties: {Binary: backend}
      checkov:
        skip:
          - {id: CKV_AWS_115, comment: Capacity caps its event source.}
          - {id: CKV_AWS_116, comment: Its event source has a dead-letter queue.}
          - {id: CKV_AWS_117, comment: It calls only AWS's own services.}
          - {id: CKV_AWS_173, comment: Its variables hold names and no secret.}
    Properties:
      Description: Hands received events to their targets
      Role: !GetAtt ProcessorRole.Arn
      Environment:
        Variables:
          ULAK_FUNCTION: processor
          ULAK_OTLP_ENDPOINT: !Ref OtlpEndpoint
          ULAK_OTLP_HEADERS_SECRET: !Ref OtlpHeadersSecretArn
      Timeout: 30
      MemorySize: 512 # A batch may be ten bodies of 4 MiB.
      RecursiveLoop: Allow
      Events:
        Queue:
          Type: SQS
          Properties:
            Queue: !GetAtt InboxQueue.Arn
            BatchSize: 10
            MaximumBatchingWindowInSeconds: !Ref BatchingWindowSeconds
            FunctionResponseTypes: [ReportBatchItemFailures]
            ScalingConfig: {MaximumConcurrency: !FindInMap [Concurrency, !Ref Capacity, Processor]}

  ProcessorRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Principal: {Service: lambda.amazonaws.com}, Action: "sts:AssumeRole"}]
      PermissionsBoundary: !If [HasBoundary, !Ref PermissionsBoundaryArn, !Ref AWS::NoValue]
      ManagedPolicyArns:
        - !Ref WriteLogsPolicy
        - !If [HasOtlpHeaders, !Ref ReadOtlpHeadersPolicy, !Ref AWS::NoValue]
      Policies:
        - PolicyName: processor
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: ["dynamodb:GetItem", "dynamodb:BatchGetItem", "dynamodb:PutItem", "dynamodb:UpdateItem"]
                Resource: !If [MakesTable, !GetAtt Table.Arn, !Sub "arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${KeptTableName}"]
              - Effect: Allow
                Action: dynamodb:PutItem # For a route to a tenant.
                Resource: !If [MakesOutbox, !GetAtt OutboxTable.Arn, !Sub "arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${KeptOutboxTableName}"]
              - Effect: Allow
                Action: ["sqs:ReceiveMessage", "sqs:DeleteMessage", "sqs:GetQueueAttributes"]
                Resource: !GetAtt InboxQueue.Arn
              - Effect: Allow
                Action: sqs:SendMessage*
                Resource: [!GetAtt InboxQueue.Arn, !GetAtt JobQueue.Arn, !GetAtt AppQueue.Arn]
              - Effect: Allow
                Action: s3:GetObject
                Resource: !If [MakesBucket, !Sub "${Bucket.Arn}/*", !Sub "arn:${AWS::Partition}:s3:::${KeptBucketName}/*"]
              - Effect: Allow
                Action: s3:ListBucket # Without it, a missing body is a 403.
                Resource: !If [MakesBucket, !GetAtt Bucket.Arn, !Sub "arn:${AWS::Partition}:s3:::${KeptBucketName}"]
              - !If
                - HasExtraQueues
                - Effect: Allow
                  Action: sqs:SendMessage*
                  Resource: !Ref ExtraQueueArns
                - !Ref AWS::NoValue
              - !If
                - HasExtraTopics
                - Effect: Allow
                  Action: sns:Publish
                  Resource: !Ref ExtraTopicArns
                - !Ref AWS::NoValue
              - !If
                - HasExtraEventBuses
                - Effect: Allow
                  Action: ["events:PutEvents", "events:DescribeEventBus"] # PutEvents succeeds for a bus that is gone.
                  Resource: !Ref ExtraEventBusArns
                - !Ref AWS::NoValue
              - !If
                - HasExtraKeys
                - Effect: Allow
                  Action: ["kms:Decrypt", "kms:GenerateDataKey"]
                  Resource: !Ref ExtraKeyArns
                  Condition: {StringLike: {"kms:ViaService": [sqs.*, sns.*]}}
                - !Ref AWS::NoValue

  ReconcilerFunction:
    Type: AWS::Serverless::Function
    DependsOn: ProcessorFunction
    Metadata:
      BuildMethod: rust-cargolambda
      BuildProperties: {Binary: backend}
      checkov:
        skip:
          - {id: CKV_AWS_115, comment: Only its timer starts it.}
          - {id: CKV_AWS_116, comment: The next tick does the same work.}
          - {id: CKV_AWS_173, comment: Its variables hold names and no secret.}
    Properties:
      Description: Fetches the events that providers list and Ulak lacks
      Role: !GetAtt ReconcilerRole.Arn
      Environment: {Variables: {ULAK_FUNCTION: reconciler}}
      Timeout: 300
      VpcConfig: !If [IsInVpc, {SubnetIds: !Ref SubnetIds, SecurityGroupIds: !Ref SecurityGroupIds}, !Ref AWS::NoValue]
      Events:
        Timer:
          Type: Schedule
          Properties: {Schedule: rate(1 hour)}
      # The next tick does the same work.
      EventInvokeConfig: {MaximumRetryAttempts: 0, MaximumEventAgeInSeconds: 3600}

  ReconcilerRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Principal: {Service: lambda.amazonaws.com}, Action: "sts:AssumeRole"}]
      PermissionsBoundary: !If [HasBoundary, !Ref PermissionsBoundaryArn, !Ref AWS::NoValue]
      ManagedPolicyArns:
        - !Ref WriteLogsPolicy
        - !If [IsInVpc, !Ref JoinVpcPolicy, !Ref AWS::NoValue]
      Policies:
        - PolicyName: reconciler
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: ["dynamodb:GetItem", "dynamodb:Query", "dynamodb:PutItem"]
                Resource: !If [MakesTable, !GetAtt Table.Arn, !Sub "arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${KeptTableName}"]
              - Effect: Allow
                Action: sqs:SendMessage*
                Resource: [!GetAtt InboxQueue.Arn, !GetAtt JobQueue.Arn]
              - Effect: Allow
                Action: s3:PutObject
                Resource: !If [MakesBucket, !Sub "${Bucket.Arn}/*", !Sub "arn:${AWS::Partition}:s3:::${KeptBucketName}/*"]
              - Effect: Allow
                Action: secretsmanager:GetSecretValue
                Resource: !If [MakesKeyRing, !GetAtt KeyRing.Id, !Ref KeptKeyRingArn]

  DispatcherFunction:
    Type: AWS::Serverless::Function
    Metadata:
      BuildMethod: rust-cargolambda
      BuildProperties: {Binary: backend}
      checkov:
        skip:
          - {id: CKV_AWS_115, comment: The stream's shards and Capacity bound it.}
          - {id: CKV_AWS_116, comment: Its event source has a dead-letter queue.}
          - {id: CKV_AWS_117, comment: It calls only AWS's own services.}
          - {id: CKV_AWS_173, comment: Its variables hold names and no secret.}
    Properties:
      Description: Queues a wake-up for each outbox row
      Role: !GetAtt DispatcherRole.Arn
      Environment: {Variables: {ULAK_FUNCTION: dispatcher}}
      Timeout: 50
      Events:
        Outbox:
          Type: DynamoDB
          Properties:
            Stream: !If [MakesOutbox, !GetAtt OutboxTable.StreamArn, !Ref KeptOutboxStreamArn]
            StartingPosition: TRIM_HORIZON # LATEST can skip rows while the mapping starts.
            BatchSize: 1000 # Only the rows' keys are passed on to the delivery queue.
            MaximumBatchingWindowInSeconds: !Ref BatchingWindowSeconds
            ParallelizationFactor: !FindInMap [Concurrency, !Ref Capacity, Dispatcher]
            FunctionResponseTypes: [ReportBatchItemFailures]
            FilterCriteria:
              Filters: [{Pattern: '{"eventName": ["INSERT", "MODIFY"]}'}]
            # Giving up on a record unblocks its shard and loses nothing: the sweeper finds the row.
            BisectBatchOnFunctionError: true
            MaximumRetryAttempts: 5
            MaximumRecordAgeInSeconds: 3600
            DestinationConfig:
              OnFailure: {Destination: !GetAtt StreamDeadLetters.Arn}

  DispatcherRole:
    Type: AWS::IAM::Role
    DependsOn: DelivererFunction # Release 0.2's dispatcher needs the tables, so its role changes just before its code.
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Principal: {Service: lambda.amazonaws.com}, Action: "sts:AssumeRole"}]
      PermissionsBoundary: !If [HasBoundary, !Ref PermissionsBoundaryArn, !Ref AWS::NoValue]
      ManagedPolicyArns: [!Ref WriteLogsPolicy]
      Policies:
        - PolicyName: dispatcher
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: ["dynamodb:DescribeStream", "dynamodb:GetRecords", "dynamodb:GetShardIterator"]
                Resource: !If [MakesOutbox, !GetAtt OutboxTable.StreamArn, !Ref KeptOutboxStreamArn]
              - Effect: Allow
                Action: dynamodb:ListStreams
                Resource: "*" # The action takes no resource.
              - Effect: Allow
                Action: sqs:SendMessage*
                Resource: [!GetAtt DeliveryQueue.Arn, !GetAtt StreamDeadLetters.Arn]

  DelivererFunction:
    Type: AWS::Serverless::Function
    DependsOn: WorkerFunction
    Metadata:
      BuildMethod: rust-cargolambda
      BuildProperties: {Binary: backend}
      checkov:
        skip:
          - {id: CKV_AWS_115, comment: Capacity caps its event source.}
          - {id: CKV_AWS_116, comment: Its event source has a dead-letter queue.}
          - {id: CKV_AWS_173, comment: Its variables hold names and no secret.}
    Properties:
      Description: Turns outbox rows into deliveries, signs them and sends them to subscribers
      Role: !GetAtt DelivererRole.Arn
      Environment:
        Variables:
          ULAK_FUNCTION: deliverer
          ULAK_OTLP_ENDPOINT: !Ref OtlpEndpoint
          ULAK_OTLP_HEADERS_SECRET: !Ref OtlpHeadersSecretArn
      Timeout: 50 # An attempt may take 30 seconds.
      RecursiveLoop: Allow
      VpcConfig: !If [IsInVpc, {SubnetIds: !Ref SubnetIds, SecurityGroupIds: !Ref SecurityGroupIds}, !Ref AWS::NoValue]

  DelivererFunctionQueue:
    Type: AWS::Lambda::EventSourceMapping
    Condition: PollsOnDemand
    Properties:
      FunctionName: !Ref DelivererFunction
      EventSourceArn: !GetAtt DeliveryQueue.Arn
      BatchSize: 10
      MaximumBatchingWindowInSeconds: !Ref BatchingWindowSeconds
      FunctionResponseTypes: [ReportBatchItemFailures]
      ScalingConfig: {MaximumConcurrency: !FindInMap [Concurrency, !Ref Capacity, Deliverer]}

  # A mapping keeps its pollers when the property is removed. So they have a mapping of their own, and end with it.
  DelivererPollers:
    Type: AWS::Lambda::EventSourceMapping
    Condition: ProvisionsPollers
    Properties:
      FunctionName: !Ref DelivererAlias
      EventSourceArn: !GetAtt DeliveryQueue.Arn
      BatchSize: 10
      MaximumBatchingWindowInSeconds: !Ref BatchingWindowSeconds
      FunctionResponseTypes: [ReportBatchItemFailures]
      ProvisionedPollerConfig:
        MinimumPollers: !Ref ProvisionedPollers
        MaximumPollers: !FindInMap [MostPollers, !Ref ProvisionedPollers, !Ref Capacity]

  # Both mappings exist during a switch, and Lambda refuses a second one from the same queue to the same name.
  DelivererAlias:
    Type: AWS::Lambda::Alias
    Condition: ProvisionsPollers
    Properties: {FunctionName: !Ref DelivererFunction, FunctionVersion: $LATEST, Name: pollers}

  DelivererRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Principal: {Service: lambda.amazonaws.com}, Action: "sts:AssumeRole"}]
      PermissionsBoundary: !If [HasBoundary, !Ref PermissionsBoundaryArn, !Ref AWS::NoValue]
      ManagedPolicyArns:
        - !Ref WriteLogsPolicy
        - !Ref AssumeDestinationRolesPolicy
        - !If [IsInVpc, !Ref JoinVpcPolicy, !Ref AWS::NoValue]
        - !If [HasOtlpHeaders, !Ref ReadOtlpHeadersPolicy, !Ref AWS::NoValue]
      Policies:
        - PolicyName: deliverer
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action:
                  - dynamodb:GetItem
                  - dynamodb:BatchGetItem
                  - dynamodb:Query
                  - dynamodb:PutItem
                  - dynamodb:BatchWriteItem
                  - dynamodb:UpdateItem
                  - dynamodb:DeleteItem
                Resource: !If [MakesTable, !GetAtt Table.Arn, !Sub "arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${KeptTableName}"]
              - Effect: Allow
                Action: dynamodb:Query # A subject's scheduled events, for an ordered endpoint.
                Resource: !If [MakesTable, !Sub "${Table.Arn}/index/ix6", !Sub "arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${KeptTableName}/index/ix6"]
              - Effect: Allow
                # An ordered endpoint's delivery scans for earlier events of its subject.
                Action: ["dynamodb:GetItem", "dynamodb:BatchGetItem", "dynamodb:Scan", "dynamodb:DeleteItem"]
                Resource: !If [MakesOutbox, !GetAtt OutboxTable.Arn, !Sub "arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${KeptOutboxTableName}"]
              - Effect: Allow
                Action: ["sqs:ReceiveMessage", "sqs:DeleteMessage", "sqs:GetQueueAttributes"]
                Resource: !GetAtt DeliveryQueue.Arn
              - Effect: Allow
                Action: sqs:SendMessage*
                Resource: [!GetAtt DeliveryQueue.Arn, !GetAtt JobQueue.Arn]
              - Effect: Allow
                Action: s3:GetObject # For an endpoint that gets a provider's own body.
                Resource: !If [MakesBucket, !Sub "${Bucket.Arn}/*", !Sub "arn:${AWS::Partition}:s3:::${KeptBucketName}/*"]
              - Effect: Allow
                Action: s3:ListBucket # Without it, a missing body is a 403.
                Resource: !If [MakesBucket, !GetAtt Bucket.Arn, !Sub "arn:${AWS::Partition}:s3:::${KeptBucketName}"]
              - Effect: Allow
                Action: secretsmanager:GetSecretValue
                Resource: !If [MakesKeyRing, !GetAtt KeyRing.Id, !Ref KeptKeyRingArn]

  WorkerFunction:
    Type: AWS::Serverless::Function
    DependsOn: [ReceiverRole, ProcessorRole, ReconcilerRole, DelivererRole, SweeperRole, PublisherRole, ApiRole, ResourcesRole]
    Metadata:
      BuildMethod: rust-cargolambda
      BuildProperties: {Binary: backend}
      checkov:
        skip:
          - {id: CKV_AWS_115, comment: Capacity caps its event source.}
          - {id: CKV_AWS_116, comment: Its event source has a dead-letter queue.}
          - {id: CKV_AWS_117, comment: It calls only AWS's own services and senders' public keys.}
          - {id: CKV_AWS_173, comment: Its variables hold names and no secret.}
    Properties:
      Description: Runs long jobs, such as recovery, broadcasts and erasure, and sends notices
      Role: !GetAtt WorkerRole.Arn
      Environment:
        Variables:
          ULAK_FUNCTION: worker
          ULAK_OTLP_ENDPOINT: !Ref OtlpEndpoint
          ULAK_OTLP_HEADERS_SECRET: !Ref OtlpHeadersSecretArn
          ULAK_EXPORT_HISTORY: !Ref ExportHistory
      Timeout: 50
      RecursiveLoop: Allow
      Events:
        Queue:
          Type: SQS
          Properties:
            Queue: !GetAtt JobQueue.Arn
            BatchSize: 1
            FunctionResponseTypes: [ReportBatchItemFailures]
            ScalingConfig: {MaximumConcurrency: !FindInMap [Concurrency, !Ref Capacity, Worker]}

  WorkerRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Principal: {Service: lambda.amazonaws.com}, Action: "sts:AssumeRole"}]
      PermissionsBoundary: !If [HasBoundary, !Ref PermissionsBoundaryArn, !Ref AWS::NoValue]
      ManagedPolicyArns:
        - !Ref WriteLogsPolicy
        - !Ref ReadSourceSecretsPolicy
        - !If [HasOtlpHeaders, !Ref ReadOtlpHeadersPolicy, !Ref AWS::NoValue]
      Policies:
        - PolicyName: worker
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action:
                  - dynamodb:GetItem
                  - dynamodb:BatchGetItem
                  - dynamodb:Query
                  - dynamodb:PutItem
                  - dynamodb:UpdateItem
                  - dynamodb:DeleteItem
                Resource: !If [MakesTable, !GetAtt Table.Arn, !Sub "arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${KeptTableName}"]
              - Effect: Allow
                Action: dynamodb:Query
                Resource: !If [MakesTable, !Sub "${Table.Arn}/index/*", !Sub "arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${KeptTableName}/index/*"]
              - Effect: Allow
                Action: ["dynamodb:GetItem", "dynamodb:BatchGetItem", "dynamodb:Query", "dynamodb:Scan", "dynamodb:PutItem", "dynamodb:DeleteItem"] # An erasure scans, and a replay puts rows back.
                Resource: !If [MakesOutbox, !GetAtt OutboxTable.Arn, !Sub "arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${KeptOutboxTableName}"]
              - Effect: Allow
                Action: ["sqs:ReceiveMessage", "sqs:DeleteMessage", "sqs:GetQueueAttributes"]
                Resource: !GetAtt JobQueue.Arn
              - Effect: Allow
                Action: sqs:SendMessage*
                Resource: [!GetAtt InboxQueue.Arn, !GetAtt DeliveryQueue.Arn, !GetAtt JobQueue.Arn]
              - Effect: Allow
                Action: ["s3:GetObject", "s3:PutObject", "s3:DeleteObject"]
                Resource: !If [MakesBucket, !Sub "${Bucket.Arn}/*", !Sub "arn:${AWS::Partition}:s3:::${KeptBucketName}/*"]
              - Effect: Allow
                Action: s3:ListBucket # To expire bodies. Without it, a missing body is also a 403.
                Resource: !If [MakesBucket, !GetAtt Bucket.Arn, !Sub "arn:${AWS::Partition}:s3:::${KeptBucketName}"]
              - Effect: Allow
                Action: secretsmanager:GetSecretValue # A recheck opens the requests that were kept.
                Resource: !If [MakesKeyRing, !GetAtt KeyRing.Id, !Ref KeptKeyRingArn]
              - Effect: Allow
                Action: sns:Publish
                Resource: !Ref NoticeTopic
              - !If
                - HasMailFrom
                - Effect: Allow
                  Action: ses:SendEmail
                  Resource:
                    - !Sub arn:${AWS::Partition}:ses:${AWS::Region}:${AWS::AccountId}:identity/*
                    - !Sub arn:${AWS::Partition}:ses:${AWS::Region}:${AWS::AccountId}:configuration-set/*
                  Condition: {StringEquals: {"ses:FromAddress": !Ref MailFrom}}
                - !Ref AWS::NoValue

  PublisherFunction:
    Type: AWS::Serverless::Function
    Condition: HasPublishQueue
    DependsOn: DispatcherFunction
    Metadata:
      BuildMethod: rust-cargolambda
      BuildProperties: {Binary: backend}
      checkov:
        skip:
          - {id: CKV_AWS_115, comment: Capacity caps its event source.}
          - {id: CKV_AWS_116, comment: Its event source has a dead-letter queue.}
          - {id: CKV_AWS_117, comment: It calls only AWS's own services.}
          - {id: CKV_AWS_173, comment: Its variables hold names and no secret.}
    Properties:
      Description: Publishes the events on the publish queue
      Role: !GetAtt PublisherRole.Arn
      Environment:
        Variables:
          ULAK_FUNCTION: publisher
          ULAK_OTLP_ENDPOINT: !Ref OtlpEndpoint
          ULAK_OTLP_HEADERS_SECRET: !Ref OtlpHeadersSecretArn
      Timeout: 30
      MemorySize: 512 # A batch may be ten messages of 100 events.
      Events:
        Queue:
          Type: SQS
          Properties:
            Queue: !GetAtt PublishQueue.Arn
            BatchSize: 10
            MaximumBatchingWindowInSeconds: !Ref BatchingWindowSeconds
            FunctionResponseTypes: [ReportBatchItemFailures]
            ScalingConfig: {MaximumConcurrency: !FindInMap [Concurrency, !Ref Capacity, Publisher]}

  # It is there without the queue too, since the worker's DependsOn cannot name what may be absent.
  PublisherRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Principal: {Service: lambda.amazonaws.com}, Action: "sts:AssumeRole"}]
      PermissionsBoundary: !If [HasBoundary, !Ref PermissionsBoundaryArn, !Ref AWS::NoValue]
      ManagedPolicyArns:
        - !Ref WriteLogsPolicy
        - !If [HasOtlpHeaders, !Ref ReadOtlpHeadersPolicy, !Ref AWS::NoValue]
      Policies:
        - PolicyName: publisher
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action:
                  - dynamodb:GetItem
                  - dynamodb:BatchGetItem
                  - dynamodb:Query
                  - dynamodb:PutItem
                  - dynamodb:UpdateItem
                  - dynamodb:DeleteItem
                Resource: !If [MakesTable, !GetAtt Table.Arn, !Sub "arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${KeptTableName}"]
              - Effect: Allow
                Action: ["dynamodb:GetItem", "dynamodb:BatchGetItem", "dynamodb:Query", "dynamodb:PutItem", "dynamodb:DeleteItem"]
                Resource: !If [MakesOutbox, !GetAtt OutboxTable.Arn, !Sub "arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${KeptOutboxTableName}"]
              - !If
                - HasPublishQueue
                - Effect: Allow
                  Action: ["sqs:ReceiveMessage", "sqs:DeleteMessage", "sqs:GetQueueAttributes"]
                  Resource: !GetAtt PublishQueue.Arn
                - !Ref AWS::NoValue
              - Effect: Allow
                Action: sqs:SendMessage*
                Resource: [!GetAtt DeliveryQueue.Arn, !GetAtt JobQueue.Arn]

  SweeperFunction:
    Type: AWS::Serverless::Function
    DependsOn: ProcessorFunction
    Metadata:
      BuildMethod: rust-cargolambda
      BuildProperties: {Binary: backend}
      checkov:
        skip:
          - {id: CKV_AWS_115, comment: Only its timer starts it.}
          - {id: CKV_AWS_116, comment: The next tick does the same work.}
          - {id: CKV_AWS_117, comment: It calls only AWS's own services.}
          - {id: CKV_AWS_173, comment: Its variables hold names and no secret.}
    Properties:
      Description: Wakes work that is due, and work whose message was lost
      Role: !GetAtt SweeperRole.Arn
      Environment: {Variables: {ULAK_FUNCTION: sweeper}}
      Timeout: 50
      Events:
        Timer:
          Type: Schedule
          Properties: {Schedule: rate(1 minute)}
      # The next tick does the same work.
      EventInvokeConfig: {MaximumRetryAttempts: 0, MaximumEventAgeInSeconds: 60}

  SweeperRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Principal: {Service: lambda.amazonaws.com}, Action: "sts:AssumeRole"}]
      PermissionsBoundary: !If [HasBoundary, !Ref PermissionsBoundaryArn, !Ref AWS::NoValue]
      ManagedPolicyArns: [!Ref WriteLogsPolicy]
      Policies:
        - PolicyName: sweeper
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: dynamodb:Query
                Resource: !If [MakesTable, !Sub "${Table.Arn}/index/ix1", !Sub "arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${KeptTableName}/index/ix1"]
              - Effect: Allow
                Action: ["dynamodb:GetItem", "dynamodb:UpdateItem"] # Its place, and when it first saw each outbox row.
                Resource: !If [MakesTable, !GetAtt Table.Arn, !Sub "arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${KeptTableName}"]
              - Effect: Allow
                Action: dynamodb:PutItem # The job that counts a day's usage, and which day is next.
                Resource: !If [MakesTable, !GetAtt Table.Arn, !Sub "arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${KeptTableName}"]
                Condition: {"ForAllValues:StringLike": {"dynamodb:LeadingKeys": [usage, job_*]}}
              - Effect: Allow
                Action: dynamodb:Scan
                Resource: !If [MakesOutbox, !GetAtt OutboxTable.Arn, !Sub "arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${KeptOutboxTableName}"]
              - Effect: Allow
                Action: ["sqs:SendMessage*", "sqs:GetQueueAttributes"]
                Resource: [!GetAtt InboxQueue.Arn, !GetAtt DeliveryQueue.Arn, !GetAtt JobQueue.Arn]

  ApiFunction:
    Type: AWS::Serverless::Function
    DependsOn: ProcessorFunction
    Metadata:
      BuildMethod: rust-cargolambda
      BuildProperties: {Binary: backend}
      checkov:
        skip:
          - {id: CKV_AWS_115, comment: ApiRateLimit bounds it.}
          - {id: CKV_AWS_116, comment: Its caller waits for the reply.}
          - {id: CKV_AWS_117, comment: It calls only AWS's own services.}
          - {id: CKV_AWS_173, comment: Its variables hold names and no secret.}
    Properties:
      Description: The management API, the portal and the console
      Role: !GetAtt ApiRole.Arn
      Timeout: 29 # API Gateway gives up at 30.
      MemorySize: 512
      Environment:
        Variables:
          ULAK_FUNCTION: api
          ULAK_OTLP_ENDPOINT: !Ref OtlpEndpoint
          ULAK_OTLP_HEADERS_SECRET: !Ref OtlpHeadersSecretArn
          ULAK_LOGO_SECRET: !If [HasLogo, !GetAtt LogoSecret.Id, ""]
          ULAK_COLOR: !Ref Color
          ULAK_PORTAL_FRAME_ANCESTORS: !Ref PortalFrameAncestors
          ULAK_EGRESS_ADDRESSES: !Ref EgressAddresses
          ULAK_KMS_KEY: !Ref KmsKeyArn # For the secrets that it makes for sources.

  ApiRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Principal: {Service: lambda.amazonaws.com}, Action: "sts:AssumeRole"}]
      PermissionsBoundary: !If [HasBoundary, !Ref PermissionsBoundaryArn, !Ref AWS::NoValue]
      ManagedPolicyArns:
        - !Ref WriteLogsPolicy
        - !Ref ReadSourceSecretsPolicy
        - !Ref AssumeDestinationRolesPolicy
        - !If [HasLogo, !Ref ReadLogoPolicy, !Ref AWS::NoValue]
        - !If [HasOtlpHeaders, !Ref ReadOtlpHeadersPolicy, !Ref AWS::NoValue]
      Policies:
        - PolicyName: api
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action:
                  - dynamodb:GetItem
                  - dynamodb:BatchGetItem
                  - dynamodb:Query
                  - dynamodb:PutItem
                  - dynamodb:UpdateItem
                  - dynamodb:DeleteItem
                Resource: !If [MakesTable, !GetAtt Table.Arn, !Sub "arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${KeptTableName}"]
              - Effect: Allow
                Action: dynamodb:Query
                Resource: !If [MakesTable, !Sub "${Table.Arn}/index/*", !Sub "arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${KeptTableName}/index/*"]
              - Effect: Allow
                Action: ["dynamodb:GetItem", "dynamodb:BatchGetItem", "dynamodb:PutItem", "dynamodb:DeleteItem", "dynamodb:Query", "dynamodb:Scan"]
                Resource: !If [MakesOutbox, !GetAtt OutboxTable.Arn, !Sub "arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${KeptOutboxTableName}"]
              - Effect: Allow
                Action: sqs:SendMessage*
                Resource: [!GetAtt InboxQueue.Arn, !GetAtt DeliveryQueue.Arn, !GetAtt JobQueue.Arn]
              - Effect: Allow
                Action: ["s3:GetObject", "s3:DeleteObject"]
                Resource: !If [MakesBucket, !Sub "${Bucket.Arn}/*", !Sub "arn:${AWS::Partition}:s3:::${KeptBucketName}/*"]
              - Effect: Allow
                Action: s3:ListBucket # Without it, a missing body is a 403.
                Resource: !If [MakesBucket, !GetAtt Bucket.Arn, !Sub "arn:${AWS::Partition}:s3:::${KeptBucketName}"]
              - Effect: Allow
                Action: secretsmanager:GetSecretValue
                Resource: [!If [MakesKeyRing, !GetAtt KeyRing.Id, !Ref KeptKeyRingArn], !GetAtt ApiKey.Id]
              - Effect: Allow
                Action: ["secretsmanager:CreateSecret", "secretsmanager:PutSecretValue", "secretsmanager:DeleteSecret"]
                Resource: !Sub arn:${AWS::Partition}:secretsmanager:${AWS::Region}:${AWS::AccountId}:secret:ulak/${AWS::StackName}/source/*
              - !If
                - HasExtraEventBuses
                - Effect: Allow
                  Action: events:DescribeEventBus # When a route is saved.
                  Resource: !Ref ExtraEventBusArns
                - !Ref AWS::NoValue

  # CloudFormation invokes it with the credentials of whoever deploys, so it needs no resource policy.
  ResourcesFunction:
    Type: AWS::Serverless::Function
    DependsOn: ProcessorFunction
    Metadata:
      BuildMethod: rust-cargolambda
      BuildProperties: {Binary: backend}
      checkov:
        skip:
          - {id: CKV_AWS_115, comment: Only a deploy starts it.}
          - {id: CKV_AWS_116, comment: The stack that asked fails if no answer comes.}
          - {id: CKV_AWS_117, comment: It calls only AWS's own services.}
          - {id: CKV_AWS_173, comment: Its variables hold names and no secret.}
    Properties:
      Description: Answers CloudFormation for sources, endpoints and event types in your own templates
      Role: !GetAtt ResourcesRole.Arn
      Environment: {Variables: {ULAK_FUNCTION: resources}}
      Timeout: 180 # It waits out a short outage, and keeps the last 30 seconds for its answer.
      MemorySize: 512 # It checks an endpoint's script, as the API does.

  # It reaches settings only: no event, no payload and no API key. It can write no secret.
  ResourcesRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Principal: {Service: lambda.amazonaws.com}, Action: "sts:AssumeRole"}]
      PermissionsBoundary: !If [HasBoundary, !Ref PermissionsBoundaryArn, !Ref AWS::NoValue]
      ManagedPolicyArns: [!Ref WriteLogsPolicy, !Ref ReadSourceSecretsPolicy, !Ref AssumeDestinationRolesPolicy]
      Policies:
        - PolicyName: resources
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: ["dynamodb:GetItem", "dynamodb:BatchGetItem", "dynamodb:Query", "dynamodb:PutItem", "dynamodb:UpdateItem"]
                Resource: !If [MakesTable, !GetAtt Table.Arn, !Sub "arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${KeptTableName}"]
                Condition:
                  ForAllValues:StringLike:
                    dynamodb:LeadingKeys: [sources, catalogue, "tenant#*", "owned#*", "gate#*", "job_*", "request#*"]
              - Effect: Allow
                Action: dynamodb:DeleteItem
                Resource: !If [MakesTable, !GetAtt Table.Arn, !Sub "arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${KeptTableName}"]
                Condition: {"ForAllValues:StringLike": {"dynamodb:LeadingKeys": [catalogue, "owned#*"]}}
              - Effect: Allow
                Action: dynamodb:PutItem
                Resource: !If [MakesTable, !GetAtt Table.Arn, !Sub "arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${KeptTableName}"]
                Condition: {"ForAllValues:StringLike": {"dynamodb:LeadingKeys": ["activity#*"]}}
              - Effect: Allow
                Action: sqs:SendMessage*
                Resource: [!GetAtt DeliveryQueue.Arn, !GetAtt JobQueue.Arn]
              - Effect: Allow
                Action: secretsmanager:GetSecretValue
                Resource: !If [MakesKeyRing, !GetAtt KeyRing.Id, !Ref KeptKeyRingArn]
              - !If
                - HasExtraEventBuses
                - Effect: Allow
                  Action: events:DescribeEventBus # When a route is saved.
                  Resource: !Ref ExtraEventBusArns
                - !Ref AWS::NoValue

  RotatorFunction:
    Type: AWS::Serverless::Function
    Metadata:
      BuildMethod: rust-cargolambda
      BuildProperties: {Binary: backend}
      checkov:
        skip:
          - {id: CKV_AWS_115, comment: Only a rotation starts it.}
          - {id: CKV_AWS_116, comment: "Secrets Manager retries it, and a failure raises an alarm."}
          - {id: CKV_AWS_117, comment: It calls only AWS's own services.}
          - {id: CKV_AWS_173, comment: Its variables hold names and no secret.}
    Properties:
      Description: Rotates the key ring and the API key for Secrets Manager
      Role: !GetAtt RotatorRole.Arn
      Environment: {Variables: {ULAK_FUNCTION: rotator}}
      Timeout: 30
      MemorySize: 128

  RotatorRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Principal: {Service: lambda.amazonaws.com}, Action: "sts:AssumeRole"}]
      PermissionsBoundary: !If [HasBoundary, !Ref PermissionsBoundaryArn, !Ref AWS::NoValue]
      ManagedPolicyArns: [!Ref WriteLogsPolicy]
      Policies:
        - PolicyName: rotator
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action:
                  - secretsmanager:DescribeSecret
                  - secretsmanager:GetSecretValue
                  - secretsmanager:PutSecretValue
                  - secretsmanager:UpdateSecretVersionStage
                Resource: [!If [MakesKeyRing, !GetAtt KeyRing.Id, !Ref KeptKeyRingArn], !GetAtt ApiKey.Id]

  # The rotator is there without a schedule too, for the day that a key leaks.
  RotatorPermission:
    Type: AWS::Lambda::Permission
    Properties:
      FunctionName: !Ref RotatorFunction
      Action: lambda:InvokeFunction
      Principal: secretsmanager.amazonaws.com
      SourceAccount: !Ref AWS::AccountId

  KeyRingRotation:
    Type: AWS::SecretsManager::RotationSchedule
    Condition: RotatesKeyRing
    DependsOn: RotatorPermission
    Properties:
      SecretId: !If [MakesKeyRing, !GetAtt KeyRing.Id, !Ref KeptKeyRingArn]
      RotationLambdaARN: !GetAtt RotatorFunction.Arn
      RotationRules: {AutomaticallyAfterDays: !Ref KeyRingRotationDays}
      RotateImmediatelyOnUpdate: false

  ApiKeyRotation:
    Type: AWS::SecretsManager::RotationSchedule
    Condition: RotatesApiKey
    DependsOn: RotatorPermission
    Properties:
      SecretId: !GetAtt ApiKey.Id
      RotationLambdaARN: !GetAtt RotatorFunction.Arn
      RotationRules: {AutomaticallyAfterDays: !Ref ApiKeyRotationDays}
      RotateImmediatelyOnUpdate: false

  # ---------------------------------------------------------------------------------------------------------------
  # Policies for your own roles.
  # ---------------------------------------------------------------------------------------------------------------

  PublishPolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      Description: Publish events through Ulak's outbox
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: ["dynamodb:PutItem", "dynamodb:BatchWriteItem"] # The first covers a Put inside TransactWriteItems.
            Resource: !If [MakesOutbox, !GetAtt OutboxTable.Arn, !Sub "arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${KeptOutboxTableName}"]
          - !If
            - HasKey
            - Effect: Allow
              Action: kms:Decrypt
              Resource: !Ref KmsKeyArn
              Condition: {StringLike: {"kms:ViaService": dynamodb.*}}
            - !Ref AWS::NoValue
          - !If
            - HasPublishQueue
            - Effect: Allow
              Action: sqs:SendMessage*
              Resource: !GetAtt PublishQueue.Arn
            - !Ref AWS::NoValue
          - !If
            - HasKeyOnPublishQueue
            - Effect: Allow
              Action: ["kms:Decrypt", "kms:GenerateDataKey"]
              Resource: !Ref KmsKeyArn
              Condition: {StringLike: {"kms:ViaService": sqs.*}}
            - !Ref AWS::NoValue
          # Here and below, for data under an earlier key, as in WriteLogsPolicy.
          - Effect: Allow
            Action: kms:Decrypt
            Resource: !Sub arn:${AWS::Partition}:kms:${AWS::Region}:*:key/*
            Condition:
              StringLike:
                kms:ViaService: dynamodb.*
                kms:EncryptionContext:aws:dynamodb:tableName:
                  - !If [MakesOutbox, !Ref OutboxTable, !Ref KeptOutboxTableName]

  ConsumePolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      Description: Consume the events that Ulak received
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: ["sqs:ReceiveMessage", "sqs:DeleteMessage", "sqs:ChangeMessageVisibility", "sqs:GetQueueAttributes"]
            Resource: !GetAtt AppQueue.Arn
          - Effect: Allow
            Action: s3:GetObject
            Resource: !If [MakesBucket, !Sub "${Bucket.Arn}/*", !Sub "arn:${AWS::Partition}:s3:::${KeptBucketName}/*"]
          - !If
            - HasKey
            - Effect: Allow
              Action: kms:Decrypt
              Resource: !Ref KmsKeyArn
              Condition: {StringLike: {"kms:ViaService": [s3.*, sqs.*]}}
            - !Ref AWS::NoValue
          - Effect: Allow
            Action: kms:Decrypt
            Resource: !Sub arn:${AWS::Partition}:kms:${AWS::Region}:*:key/*
            Condition:
              StringLike:
                kms:ViaService: s3.*
                kms:EncryptionContext:aws:s3:arn:
                  - !If [MakesBucket, !GetAtt Bucket.Arn, !Sub "arn:${AWS::Partition}:s3:::${KeptBucketName}"]
                  - !If [MakesBucket, !Sub "${Bucket.Arn}/*", !Sub "arn:${AWS::Partition}:s3:::${KeptBucketName}/*"]
          - Effect: Allow
            Action: kms:Decrypt
            Resource: !Sub arn:${AWS::Partition}:kms:${AWS::Region}:*:key/*
            Condition:
              StringLike:
                kms:ViaService: sqs.*
                kms:EncryptionContext:aws:sqs:arn:
                  - !GetAtt AppQueue.Arn
                  - !GetAtt AppDeadLetters.Arn

  OperatePolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      Description: Use Ulak's CLI and console, read its logs and clear its dead letters
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: ["cloudformation:DescribeStacks", "cloudformation:DescribeStackResources", "cloudformation:ListStackResources"]
            Resource: !Sub arn:${AWS::Partition}:cloudformation:${AWS::Region}:${AWS::AccountId}:stack/${AWS::StackName}/*
          - Effect: Allow
            Action: secretsmanager:GetSecretValue
            Resource: !GetAtt ApiKey.Id
          - Effect: Allow
            Action: logs:FilterLogEvents
            Resource: [!GetAtt Logs.Arn, !Sub "arn:${AWS::Partition}:logs:${AWS::Region}:${AWS::AccountId}:log-group:${Logs}"]
          - !If
            - HasDashboard
            - Effect: Allow
              Action: cloudwatch:GetDashboard
              Resource: !Sub arn:${AWS::Partition}:cloudwatch::${AWS::AccountId}:dashboard/${Dashboard}
            - !Ref AWS::NoValue
          - Effect: Allow
            Action: ["cloudwatch:GetMetricData", "lambda:GetAccountSettings", "ses:GetAccount"]
            Resource: "*" # The actions take no resource.
          - Effect: Allow
            Action: ses:GetEmailIdentity
            Resource: !Sub arn:${AWS::Partition}:ses:${AWS::Region}:${AWS::AccountId}:identity/*
          - Effect: Allow
            Action: sns:ListSubscriptionsByTopic
            Resource: !Ref AlarmTopic
          - Effect: Allow
            Action: lambda:GetEventSourceMapping
            Resource:
              - !Sub arn:${AWS::Partition}:lambda:${AWS::Region}:${AWS::AccountId}:event-source-mapping:${ProcessorFunctionQueue}
              - !Sub arn:${AWS::Partition}:lambda:${AWS::Region}:${AWS::AccountId}:event-source-mapping:${DispatcherFunctionOutbox}
              - !If
                - PollsOnDemand
                - !Sub arn:${AWS::Partition}:lambda:${AWS::Region}:${AWS::AccountId}:event-source-mapping:${DelivererFunctionQueue}
                - !Sub arn:${AWS::Partition}:lambda:${AWS::Region}:${AWS::AccountId}:event-source-mapping:${DelivererPollers}
              - !Sub arn:${AWS::Partition}:lambda:${AWS::Region}:${AWS::AccountId}:event-source-mapping:${WorkerFunctionQueue}
              - !If
                - HasPublishQueue
                - !Sub arn:${AWS::Partition}:lambda:${AWS::Region}:${AWS::AccountId}:event-source-mapping:${PublisherFunctionQueue}
                - !Ref AWS::NoValue
          - Effect: Allow
            Action: dynamodb:DescribeStream # The doctor counts its shards.
            Resource: !If [MakesOutbox, !GetAtt OutboxTable.StreamArn, !Ref KeptOutboxStreamArn]
          - Effect: Allow
            Action: ["sqs:ReceiveMessage", "sqs:DeleteMessage", "sqs:GetQueueAttributes", "sqs:PurgeQueue", "sqs:StartMessageMoveTask"]
            Resource:
              - !GetAtt InboxDeadLetters.Arn
              - !GetAtt DeliveryDeadLetters.Arn
              - !GetAtt JobDeadLetters.Arn
              - !GetAtt StreamDeadLetters.Arn
              - !GetAtt AppDeadLetters.Arn
              - !If [HasPublishQueue, !GetAtt PublishDeadLetters.Arn, !Ref AWS::NoValue]
          - Effect: Allow
            Action: sqs:SendMessage # Moving dead letters back sends them as the operator.
            Resource:
              - !GetAtt AppQueue.Arn
              - !If [HasPublishQueue, !GetAtt PublishQueue.Arn, !Ref AWS::NoValue]
          - !If
            - HasKey
            - Effect: Allow
              Action: ["kms:Decrypt", "kms:GenerateDataKey"]
              Resource: !Ref KmsKeyArn
              Condition: {StringLike: {"kms:ViaService": [logs.*, secretsmanager.*, sqs.*]}}
            - !Ref AWS::NoValue
          - Effect: Allow
            Action: kms:Decrypt
            Resource: !Sub arn:${AWS::Partition}:kms:${AWS::Region}:*:key/*
            Condition:
              StringLike:
                kms:ViaService: logs.*
                kms:EncryptionContext:aws:logs:arn:
                  - !Sub arn:${AWS::Partition}:logs:${AWS::Region}:${AWS::AccountId}:log-group:${Logs}
          - Effect: Allow
            Action: kms:Decrypt
            Resource: !Sub arn:${AWS::Partition}:kms:${AWS::Region}:*:key/*
            Condition:
              StringLike:
                kms:ViaService: secretsmanager.*
                kms:EncryptionContext:SecretARN:
                  - !GetAtt ApiKey.Id
          - Effect: Allow
            Action: kms:Decrypt
            Resource: !Sub arn:${AWS::Partition}:kms:${AWS::Region}:*:key/*
            Condition:
              StringLike:
                kms:ViaService: sqs.*
                kms:EncryptionContext:aws:sqs:arn:
                  - !GetAtt InboxDeadLetters.Arn
                  - !GetAtt DeliveryDeadLetters.Arn
                  - !GetAtt JobDeadLetters.Arn
                  - !GetAtt StreamDeadLetters.Arn
                  - !GetAtt AppQueue.Arn
                  - !GetAtt AppDeadLetters.Arn
                  - !If [HasPublishQueue, !GetAtt PublishDeadLetters.Arn, !Ref AWS::NoValue]

  # One for each role of the API. A * matches slashes too, so in place of the stage or the method it would let
  # /iam/admin/v1/.../iam/viewer/v1/... pass as a viewer's call.
  PublisherApiPolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      Description: Publish events through Ulak's API, as its publisher role
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: cloudformation:DescribeStacks # The CLI finds the API by it.
            Resource: !Sub arn:${AWS::Partition}:cloudformation:${AWS::Region}:${AWS::AccountId}:stack/${AWS::StackName}/*
          - Effect: Allow
            Action: execute-api:Invoke
            Resource:
              - !Sub arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${ManagementApi}/$default/GET/iam/publisher/v1/*
              - !Sub arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${ManagementApi}/$default/POST/iam/publisher/v1/*
              - !Sub arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${ManagementApi}/$default/PUT/iam/publisher/v1/*
              - !Sub arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${ManagementApi}/$default/PATCH/iam/publisher/v1/*
              - !Sub arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${ManagementApi}/$default/DELETE/iam/publisher/v1/*

  ViewerApiPolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      Description: Read masked records through Ulak's API, as its viewer role
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: cloudformation:DescribeStacks
            Resource: !Sub arn:${AWS::Partition}:cloudformation:${AWS::Region}:${AWS::AccountId}:stack/${AWS::StackName}/*
          - Effect: Allow
            Action: execute-api:Invoke
            Resource:
              - !Sub arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${ManagementApi}/$default/GET/iam/viewer/v1/*
              - !Sub arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${ManagementApi}/$default/POST/iam/viewer/v1/*
              - !Sub arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${ManagementApi}/$default/PUT/iam/viewer/v1/*
              - !Sub arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${ManagementApi}/$default/PATCH/iam/viewer/v1/*
              - !Sub arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${ManagementApi}/$default/DELETE/iam/viewer/v1/*

  OperatorApiPolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      Description: Read payloads and repair deliveries through Ulak's API, as its operator role
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: cloudformation:DescribeStacks
            Resource: !Sub arn:${AWS::Partition}:cloudformation:${AWS::Region}:${AWS::AccountId}:stack/${AWS::StackName}/*
          - Effect: Allow
            Action: execute-api:Invoke
            Resource:
              - !Sub arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${ManagementApi}/$default/GET/iam/operator/v1/*
              - !Sub arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${ManagementApi}/$default/POST/iam/operator/v1/*
              - !Sub arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${ManagementApi}/$default/PUT/iam/operator/v1/*
              - !Sub arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${ManagementApi}/$default/PATCH/iam/operator/v1/*
              - !Sub arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${ManagementApi}/$default/DELETE/iam/operator/v1/*

  AdminApiPolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      Description: Do everything through Ulak's API, as its admin role
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: cloudformation:DescribeStacks
            Resource: !Sub arn:${AWS::Partition}:cloudformation:${AWS::Region}:${AWS::AccountId}:stack/${AWS::StackName}/*
          - Effect: Allow
            Action: execute-api:Invoke
            Resource:
              - !Sub arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${ManagementApi}/$default/GET/iam/admin/v1/*
              - !Sub arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${ManagementApi}/$default/POST/iam/admin/v1/*
              - !Sub arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${ManagementApi}/$default/PUT/iam/admin/v1/*
              - !Sub arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${ManagementApi}/$default/PATCH/iam/admin/v1/*
              - !Sub arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${ManagementApi}/$default/DELETE/iam/admin/v1/*

  # ---------------------------------------------------------------------------------------------------------------
  # Notices are about one endpoint or event. Alarms are about the gateway, and are meant to page.
  # ---------------------------------------------------------------------------------------------------------------

  NoticeTopic:
    Type: AWS::SNS::Topic
    Properties:
      KmsMasterKeyId: !If [HasKey, !Ref KmsKeyArn, !Ref AWS::NoValue]

  NoticeTlsPolicy:
    Type: AWS::SNS::TopicPolicy
    Condition: RequiresTls
    Properties:
      Topics: [!Ref NoticeTopic]
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Deny
            Principal: "*"
            Action: sns:Publish
            Resource: !Ref NoticeTopic
            Condition: {Bool: {"aws:SecureTransport": "false", "aws:PrincipalIsAWSService": "false"}}

  NoticeSubscription:
    Type: AWS::SNS::Subscription
    Condition: HasNoticeEmail
    Properties: {TopicArn: !Ref NoticeTopic, Protocol: email, Endpoint: !Ref NoticeEmail}

  AlarmTopic:
    Type: AWS::SNS::Topic
    Properties:
      KmsMasterKeyId: !If [HasKey, !Ref KmsKeyArn, !Ref AWS::NoValue]

  AlarmTlsPolicy:
    Type: AWS::SNS::TopicPolicy
    Condition: RequiresTls
    Properties:
      Topics: [!Ref AlarmTopic]
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Sid: RequireTls
            Effect: Deny
            Principal: "*"
            Action: sns:Publish
            Resource: !Ref AlarmTopic
            Condition: {Bool: {"aws:SecureTransport": "false", "aws:PrincipalIsAWSService": "false"}}
          - Sid: Alarms # This policy replaces the topic's default one, which is what let alarms publish.
            Effect: Allow
            Principal: {Service: cloudwatch.amazonaws.com}
            Action: sns:Publish
            Resource: !Ref AlarmTopic
            Condition: {StringEquals: {"aws:SourceAccount": !Ref AWS::AccountId}}

  AlarmSubscription:
    Type: AWS::SNS::Subscription
    Condition: HasAlarmEmail
    Properties: {TopicArn: !Ref AlarmTopic, Protocol: email, Endpoint: !Ref AlarmEmail}

  InboxDeadLettersAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: The processor kept failing on a message. See InboxDeadLettersAlarm in docs/reference/operate.md.
      Namespace: AWS/SQS
      MetricName: ApproximateNumberOfMessagesVisible
      Dimensions: [{Name: QueueName, Value: !GetAtt InboxDeadLetters.QueueName}]
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 1
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  DeliveryDeadLettersAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: The deliverer kept failing on a message. See DeliveryDeadLettersAlarm in docs/reference/operate.md.
      Namespace: AWS/SQS
      MetricName: ApproximateNumberOfMessagesVisible
      Dimensions: [{Name: QueueName, Value: !GetAtt DeliveryDeadLetters.QueueName}]
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 1
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  JobDeadLettersAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: The worker kept failing on a message. See JobDeadLettersAlarm in docs/reference/operate.md.
      Namespace: AWS/SQS
      MetricName: ApproximateNumberOfMessagesVisible
      Dimensions: [{Name: QueueName, Value: !GetAtt JobDeadLetters.QueueName}]
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 1
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  StreamDeadLettersAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: The dispatcher kept failing to queue outbox rows. See StreamDeadLettersAlarm in docs/reference/operate.md.
      Namespace: AWS/SQS
      MetricName: ApproximateNumberOfMessagesVisible
      Dimensions: [{Name: QueueName, Value: !GetAtt StreamDeadLetters.QueueName}]
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 1
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  AppDeadLettersAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: Your app kept failing on an event. See AppDeadLettersAlarm in docs/reference/operate.md.
      Namespace: AWS/SQS
      MetricName: ApproximateNumberOfMessagesVisible
      Dimensions: [{Name: QueueName, Value: !GetAtt AppDeadLetters.QueueName}]
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 1
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  AppQueueAgeAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: An event has waited an hour for your app. See AppQueueAgeAlarm in docs/reference/operate.md.
      Namespace: AWS/SQS
      MetricName: ApproximateAgeOfOldestMessage
      Dimensions: [{Name: QueueName, Value: !GetAtt AppQueue.QueueName}]
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 3600
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  PublishDeadLettersAlarm:
    Type: AWS::CloudWatch::Alarm
    Condition: HasPublishQueue
    Properties:
      AlarmDescription: Events from the publish queue are not published. See PublishDeadLettersAlarm in docs/reference/operate.md.
      Namespace: AWS/SQS
      MetricName: ApproximateNumberOfMessagesVisible
      Dimensions: [{Name: QueueName, Value: !GetAtt PublishDeadLetters.QueueName}]
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 1
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  PublishQueueAgeAlarm:
    Type: AWS::CloudWatch::Alarm
    Condition: HasPublishQueue
    Properties:
      AlarmDescription: An event has waited half an hour in the publish queue. See PublishQueueAgeAlarm in docs/reference/operate.md.
      Namespace: AWS/SQS
      MetricName: ApproximateAgeOfOldestMessage
      Dimensions: [{Name: QueueName, Value: !GetAtt PublishQueue.QueueName}]
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 1800 # The age includes a delay of up to 15 minutes.
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  StreamAgeAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: The dispatcher is five minutes behind the outbox. See StreamAgeAlarm in docs/reference/operate.md.
      Namespace: AWS/Lambda
      MetricName: IteratorAge
      Dimensions: [{Name: FunctionName, Value: !Ref DispatcherFunction}]
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 300000 # Milliseconds
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  OverdueAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: Work is more than five minutes late. See OverdueAlarm in docs/reference/operate.md.
      Namespace: Ulak
      MetricName: Overdue
      Dimensions: [{Name: Stack, Value: !Ref "AWS::StackName"}]
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 2
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 1
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  SetAsideAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: An event could not be published, and was set aside. See SetAsideAlarm in docs/reference/operate.md.
      Namespace: Ulak
      MetricName: SetAside
      Dimensions: [{Name: Stack, Value: !Ref "AWS::StackName"}]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 1
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  SilentSweeperAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: No sweep has finished for ten minutes. See SilentSweeperAlarm in docs/reference/operate.md.
      Namespace: Ulak
      MetricName: Sweeps
      Dimensions: [{Name: Stack, Value: !Ref "AWS::StackName"}]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 2
      ComparisonOperator: LessThanThreshold
      Threshold: 1
      TreatMissingData: breaching
      AlarmActions: [!Ref AlarmTopic]

  ReceiverErrorsAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: The receiver is answering providers with 503. See ReceiverErrorsAlarm in docs/reference/operate.md.
      Namespace: Ulak
      MetricName: ReceiverErrors
      Dimensions: [{Name: Stack, Value: !Ref "AWS::StackName"}]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 1
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  # These two are what the receiver cannot report itself.
  ReceiverCrashesAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: The receiver is crashing or timing out. See ReceiverCrashesAlarm in docs/reference/operate.md.
      Namespace: AWS/Lambda
      MetricName: Errors
      Dimensions: [{Name: FunctionName, Value: !Ref ReceiverFunction}]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 1
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  ReceiverThrottledAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: Lambda has no concurrency left for the receiver. See ReceiverThrottledAlarm in docs/reference/operate.md.
      Namespace: AWS/Lambda
      MetricName: Throttles
      Dimensions: [{Name: FunctionName, Value: !Ref ReceiverFunction}]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 1
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  TurnedAwayAlarm:
    Type: AWS::CloudWatch::Alarm
    Condition: LogsIngest
    Properties:
      AlarmDescription: API Gateway is turning webhooks away. See TurnedAwayAlarm in docs/reference/operate.md.
      Namespace: !Sub Ulak/${AWS::StackName}
      MetricName: TurnedAway
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 1
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  # API Gateway may neither log nor count what it throttles, so this one warns of the limit before it is met.
  IngestNearLimitAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: Webhooks arrive at nearly IngestRateLimit. See IngestNearLimitAlarm in docs/reference/operate.md.
      Namespace: AWS/ApiGateway
      MetricName: Count
      Dimensions: [{Name: ApiId, Value: !Ref IngestApi}]
      Statistic: Sum
      Period: 120
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: !Sub ${IngestRateLimit}00 # The limit times 100, in 120 seconds, is 83 % of it.
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  # WriteThrottleEvents counts every kind of write, also within a batch. A table's leaves its indexes out.
  TableThrottledAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: The table throttled a write. See TableThrottledAlarm in docs/reference/operate.md.
      Namespace: AWS/DynamoDB
      MetricName: WriteThrottleEvents
      Dimensions: [{Name: TableName, Value: !If [MakesTable, !Ref Table, !Ref KeptTableName]}]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 1
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  OutboxThrottledAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: The outbox throttled a write. See TableThrottledAlarm in docs/reference/operate.md.
      Namespace: AWS/DynamoDB
      MetricName: WriteThrottleEvents
      Dimensions: [{Name: TableName, Value: !If [MakesOutbox, !Ref OutboxTable, !Ref KeptOutboxTableName]}]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 1
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  Index1ThrottledAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: The index ix1 throttled a write. See TableThrottledAlarm in docs/reference/operate.md.
      Namespace: AWS/DynamoDB
      MetricName: WriteThrottleEvents
      Dimensions: [{Name: TableName, Value: !If [MakesTable, !Ref Table, !Ref KeptTableName]}, {Name: GlobalSecondaryIndexName, Value: ix1}]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 1
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  Index2ThrottledAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: The index ix2 throttled a write. See TableThrottledAlarm in docs/reference/operate.md.
      Namespace: AWS/DynamoDB
      MetricName: WriteThrottleEvents
      Dimensions: [{Name: TableName, Value: !If [MakesTable, !Ref Table, !Ref KeptTableName]}, {Name: GlobalSecondaryIndexName, Value: ix2}]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 1
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  Index3ThrottledAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: The index ix3 throttled a write. See TableThrottledAlarm in docs/reference/operate.md.
      Namespace: AWS/DynamoDB
      MetricName: WriteThrottleEvents
      Dimensions: [{Name: TableName, Value: !If [MakesTable, !Ref Table, !Ref KeptTableName]}, {Name: GlobalSecondaryIndexName, Value: ix3}]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 1
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  Index4ThrottledAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: The index ix4 throttled a write. See TableThrottledAlarm in docs/reference/operate.md.
      Namespace: AWS/DynamoDB
      MetricName: WriteThrottleEvents
      Dimensions: [{Name: TableName, Value: !If [MakesTable, !Ref Table, !Ref KeptTableName]}, {Name: GlobalSecondaryIndexName, Value: ix4}]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 1
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  Index5ThrottledAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: The index ix5 throttled a write. See TableThrottledAlarm in docs/reference/operate.md.
      Namespace: AWS/DynamoDB
      MetricName: WriteThrottleEvents
      Dimensions: [{Name: TableName, Value: !If [MakesTable, !Ref Table, !Ref KeptTableName]}, {Name: GlobalSecondaryIndexName, Value: ix5}]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 1
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  Index6ThrottledAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: The index ix6 throttled a write. See TableThrottledAlarm in docs/reference/operate.md.
      Namespace: AWS/DynamoDB
      MetricName: WriteThrottleEvents
      Dimensions: [{Name: TableName, Value: !If [MakesTable, !Ref Table, !Ref KeptTableName]}, {Name: GlobalSecondaryIndexName, Value: ix6}]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 1
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  RefusalsAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: Many webhooks are being refused. See RefusalsAlarm in docs/reference/operate.md.
      Namespace: Ulak
      MetricName: Refused
      Dimensions: [{Name: Stack, Value: !Ref "AWS::StackName"}]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: !Ref RefusalAlarmThreshold
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  ReconcileErrorsAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: Reconciliation has failed for three hours. See ReconcileErrorsAlarm in docs/reference/operate.md.
      Namespace: Ulak
      MetricName: ReconcileErrors
      Dimensions: [{Name: Stack, Value: !Ref "AWS::StackName"}]
      Statistic: Sum
      Period: 3600
      EvaluationPeriods: 3
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 1
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  RotationFailedAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: A rotation of the key ring or the API key failed. See RotationFailedAlarm in docs/reference/operate.md.
      Namespace: Ulak
      MetricName: RotationFailed
      Dimensions: [{Name: Stack, Value: !Ref "AWS::StackName"}]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 1
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  Dashboard:
    Type: AWS::CloudWatch::Dashboard
    Condition: HasDashboard
    Properties:
      DashboardBody: !Sub
        - |
          {"widgets": [
            {"type": "metric", "width": 8, "height": 6, "properties": {
             "title": "Received", "region": "${AWS::Region}", "stat": "Sum", "period": 60, "metrics": [
              ["Ulak", "Received", "Stack", "${AWS::StackName}"],
              ["Ulak", "Duplicates", "Stack", "${AWS::StackName}"],
              ["Ulak", "Refused", "Stack", "${AWS::StackName}"],
              ["Ulak", "ReceiverErrors", "Stack", "${AWS::StackName}"]]}},
            {"type": "metric", "width": 8, "height": 6, "properties": {
             "title": "Handed on", "region": "${AWS::Region}", "stat": "Sum", "period": 60, "metrics": [
              ["Ulak", "HandedOn", "Stack", "${AWS::StackName}"],
              ["Ulak", "HandOffFailed", "Stack", "${AWS::StackName}"],
              ["Ulak", "ReconcileErrors", "Stack", "${AWS::StackName}"]]}},
            {"type": "metric", "width": 8, "height": 6, "properties": {
             "title": "Reply to providers, p99 (ms)", "region": "${AWS::Region}", "stat": "p99", "period": 60, "metrics": [
              ["AWS/ApiGateway", "Latency", "ApiId", "${IngestApi}"]]}},
            {"type": "metric", "width": 8, "height": 6, "properties": {
             "title": "Published", "region": "${AWS::Region}", "stat": "Sum", "period": 60, "metrics": [
              ["Ulak", "Dispatched", "Stack", "${AWS::StackName}"],
              ["Ulak", "SetAside", "Stack", "${AWS::StackName}"]]}},
            {"type": "metric", "width": 8, "height": 6, "properties": {
             "title": "Delivered", "region": "${AWS::Region}", "stat": "Sum", "period": 60, "metrics": [
              ["Ulak", "Delivered", "Stack", "${AWS::StackName}"],
              ["Ulak", "AttemptsFailed", "Stack", "${AWS::StackName}"],
              ["Ulak", "DeliveriesFailed", "Stack", "${AWS::StackName}"]]}},
            {"type": "metric", "width": 8, "height": 6, "properties": {
             "title": "Attempt duration, p95 (ms)", "region": "${AWS::Region}", "stat": "p95", "period": 60, "metrics": [
              ["Ulak", "AttemptDuration", "Stack", "${AWS::StackName}"]]}},
            {"type": "metric", "width": 8, "height": 6, "properties": {
             "title": "Overdue work and sweeps", "region": "${AWS::Region}", "stat": "Maximum", "period": 60, "metrics": [
              ["Ulak", "Overdue", "Stack", "${AWS::StackName}"],
              ["Ulak", "Sweeps", "Stack", "${AWS::StackName}"]]}},
            {"type": "metric", "width": 8, "height": 6, "properties": {
             "title": "Messages waiting", "region": "${AWS::Region}", "stat": "Maximum", "period": 60, "metrics": [
              ["AWS/SQS", "ApproximateNumberOfMessagesVisible", "QueueName", "${InboxQueue.QueueName}", {"label": "inbox"}],
              ["AWS/SQS", "ApproximateNumberOfMessagesVisible", "QueueName", "${DeliveryQueue.QueueName}", {"label": "delivery"}],
              ["AWS/SQS", "ApproximateNumberOfMessagesVisible", "QueueName", "${JobQueue.QueueName}", {"label": "job"}],
              ["AWS/SQS", "ApproximateNumberOfMessagesVisible", "QueueName", "${AppQueue.QueueName}", {"label": "app"}]]}},
            {"type": "metric", "width": 8, "height": 6, "properties": {
             "title": "Dead letters", "region": "${AWS::Region}", "stat": "Maximum", "period": 60, "metrics": [
              ["AWS/SQS", "ApproximateNumberOfMessagesVisible", "QueueName", "${InboxDeadLetters.QueueName}", {"label": "inbox"}],
              ["AWS/SQS", "ApproximateNumberOfMessagesVisible", "QueueName", "${DeliveryDeadLetters.QueueName}", {"label": "delivery"}],
              ["AWS/SQS", "ApproximateNumberOfMessagesVisible", "QueueName", "${JobDeadLetters.QueueName}", {"label": "job"}],
              ["AWS/SQS", "ApproximateNumberOfMessagesVisible", "QueueName", "${StreamDeadLetters.QueueName}", {"label": "stream"}],
              ["AWS/SQS", "ApproximateNumberOfMessagesVisible", "QueueName", "${AppDeadLetters.QueueName}", {"label": "app"}]]}},
            {"type": "metric", "width": 8, "height": 6, "properties": {
             "title": "Outbox stream age (ms)", "region": "${AWS::Region}", "stat": "Maximum", "period": 60, "metrics": [
              ["AWS/Lambda", "IteratorAge", "FunctionName", "${DispatcherFunction}", {"label": "dispatcher"}]]}},
            {"type": "metric", "width": 8, "height": 6, "properties": {
             "title": "Function errors", "region": "${AWS::Region}", "stat": "Sum", "period": 60, "metrics": [
              ["AWS/Lambda", "Errors", "FunctionName", "${ReceiverFunction}", {"label": "receiver"}],
              ["AWS/Lambda", "Errors", "FunctionName", "${ProcessorFunction}", {"label": "processor"}],
              ["AWS/Lambda", "Errors", "FunctionName", "${ReconcilerFunction}", {"label": "reconciler"}],
              ["AWS/Lambda", "Errors", "FunctionName", "${DispatcherFunction}", {"label": "dispatcher"}],
              ["AWS/Lambda", "Errors", "FunctionName", "${DelivererFunction}", {"label": "deliverer"}],
              ["AWS/Lambda", "Errors", "FunctionName", "${WorkerFunction}", {"label": "worker"}],
              ["AWS/Lambda", "Errors", "FunctionName", "${SweeperFunction}", {"label": "sweeper"}],
              ["AWS/Lambda", "Errors", "FunctionName", "${ApiFunction}", {"label": "api"}]]}},
            {"type": "metric", "width": 8, "height": 6, "properties": {
             "title": "Throttling", "region": "${AWS::Region}", "stat": "Sum", "period": 60, "metrics": [
              ["AWS/Lambda", "Throttles", "FunctionName", "${ReceiverFunction}", {"label": "receiver"}],
              ["AWS/Lambda", "Throttles", "FunctionName", "${DelivererFunction}", {"label": "deliverer"}],
              ["AWS/Lambda", "Throttles", "FunctionName", "${ApiFunction}", {"label": "api"}],
              ["AWS/DynamoDB", "ReadThrottleEvents", "TableName", "${TableName}", {"label": "table reads"}],
              ["AWS/DynamoDB", "WriteThrottleEvents", "TableName", "${TableName}", {"label": "table writes"}],
              ["AWS/DynamoDB", "WriteThrottleEvents", "TableName", "${OutboxName}", {"label": "outbox writes"}],
              ["AWS/DynamoDB", "WriteThrottleEvents", "TableName", "${TableName}", "GlobalSecondaryIndexName", "ix1", {"label": "ix1 writes"}],
              ["AWS/DynamoDB", "WriteThrottleEvents", "TableName", "${TableName}", "GlobalSecondaryIndexName", "ix2", {"label": "ix2 writes"}],
              ["AWS/DynamoDB", "WriteThrottleEvents", "TableName", "${TableName}", "GlobalSecondaryIndexName", "ix3", {"label": "ix3 writes"}],
              ["AWS/DynamoDB", "WriteThrottleEvents", "TableName", "${TableName}", "GlobalSecondaryIndexName", "ix4", {"label": "ix4 writes"}],
              ["AWS/DynamoDB", "WriteThrottleEvents", "TableName", "${TableName}", "GlobalSecondaryIndexName", "ix5", {"label": "ix5 writes"}],
              ["AWS/DynamoDB", "WriteThrottleEvents", "TableName", "${TableName}", "GlobalSecondaryIndexName", "ix6", {"label": "ix6 writes"}]]}}
          ]}
        - TableName: !If [MakesTable, !Ref Table, !Ref KeptTableName]
          OutboxName: !If [MakesOutbox, !Ref OutboxTable, !Ref KeptOutboxTableName]

Outputs:
  IngestUrl:
    Description: Where providers' webhooks go; each source has a path below it
    Value: !If [HasIngestDomain, !Sub "https://${IngestDomain}", !GetAtt IngestApi.ApiEndpoint]
  ApiUrl:
    Description: The management API, the portal and the console
    Value: !If [HasApiDomain, !Sub "https://${ApiDomain}", !GetAtt ManagementApi.ApiEndpoint]
  ApiKeySecretArn:
    Description: The secret that holds the management API's key
    Value: !GetAtt ApiKey.Id
  TableName:
    Description: The table that holds Ulak's records
    Value: !If [MakesTable, !Ref Table, !Ref KeptTableName]
  OutboxTableName:
    Description: The table that your app publishes to; a transaction reaches it only from this account and Region
    Value: !If [MakesOutbox, !Ref OutboxTable, !Ref KeptOutboxTableName]
  AppQueueUrl:
    Description: The queue that received events arrive in
    Value: !Ref AppQueue
  AppQueueArn:
    Description: The same queue, for an event source mapping
    Value: !GetAtt AppQueue.Arn
  PublishQueueUrl:
    Condition: HasPublishQueue
    Description: The queue that takes events to publish
    Value: !Ref PublishQueue
  PublishQueueArn:
    Condition: HasPublishQueue
    Description: The same queue, as the target of a rule or a subscription
    Value: !GetAtt PublishQueue.Arn
  PublishPolicyArn:
    Description: Policy for roles that write to the outbox or send to the publish queue
    Value: !Ref PublishPolicy
  ConsumePolicyArn:
    Description: Policy for roles that read the app's queue
    Value: !Ref ConsumePolicy
  OperatePolicyArn:
    Description: Policy for people who run the gateway
    Value: !Ref OperatePolicy
  PublisherApiPolicyArn:
    Description: Policy for calling the API as a publisher, with AWS credentials
    Value: !Ref PublisherApiPolicy
  ViewerApiPolicyArn:
    Description: Policy for calling the API as a viewer, with AWS credentials
    Value: !Ref ViewerApiPolicy
  OperatorApiPolicyArn:
    Description: Policy for calling the API as an operator, with AWS credentials
    Value: !Ref OperatorApiPolicy
  AdminApiPolicyArn:
    Description: Policy for calling the API as an admin, with AWS credentials
    Value: !Ref AdminApiPolicy
  NoticeTopicArn:
    Description: Topic for notices about single endpoints and events
    Value: !Ref NoticeTopic
  AlarmTopicArn:
    Description: Topic for alarms
    Value: !Ref AlarmTopic
  DashboardName:
    Condition: HasDashboard
    Description: The CloudWatch dashboard
    Value: !Ref Dashboard
  HistoryUrl:
    Description: Where the history files are, for Athena or a warehouse
    Condition: ExportsHistory
    Value: !If [MakesBucket, !Sub "s3://${Bucket}/history/", !Sub "s3://${KeptBucketName}/history/"]
  LogGroupName:
    Description: The log group of all functions
    Value: !Ref Logs
  KeyRingSecretArn:
    Description: The secret that holds the key ring
    Value: !If [MakesKeyRing, !GetAtt KeyRing.Id, !Ref KeptKeyRingArn]
  ResourceProviderArn:
    Description: The ServiceToken of Custom::UlakSource, Custom::UlakEndpoint and Custom::UlakEventType
    Value: !GetAtt ResourcesFunction.Arn
  RotatorArn:
    Description: The function that rotates the key ring and the API key
    Value: !GetAtt RotatorFunction.Arn
  IngestDomainTarget:
    Condition: HasIngestDomain
    Description: Point IngestDomain here with a CNAME or alias record
    Value: !GetAtt IngestDomainName.RegionalDomainName
  ApiDomainTarget:
    Condition: HasApiDomain
    Description: Point ApiDomain here with a CNAME or alias record
    Value: !GetAtt ManagementDomainName.RegionalDomainName
