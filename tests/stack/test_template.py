"""What AWS would hold against the template, and no emulator does.

The checks read the template as CloudFormation does, after SAM's transform: cfn-lint passes mistakes before it that it
reports afterwards.
"""

import copy
import json
import os
import re
import subprocess
from pathlib import Path

import pytest
import templates
from emulator import REGION, ROOT
from samtranslator.yaml_helper import yaml_parse
from templates import CURRENT, listed, load, making_its_data, name_in

EXAMPLES = sorted((ROOT / "infra/parameters").glob("*.yaml"))


TEMPLATE = load(CURRENT)
RESOURCES = making_its_data(TEMPLATE["Resources"])


def of_type(kind):
    return templates.of_type(kind, RESOURCES)


def properties(reference):
    return RESOURCES[name_in(reference)]["Properties"]


def function_of(mapping):
    """The logical id of the function that a mapping feeds, directly or through an alias."""
    target = mapping["FunctionName"]
    return name_in(properties(target).get("FunctionName", target))


def switched_on(values):
    return [value["Fn::If"][1] if "Fn::If" in value else value for value in values]


def statements(document):
    return [statement for statement in switched_on(document["Statement"]) if statement["Effect"] == "Allow"]


def actions_of(statement):
    return {action.replace("sqs:SendMessage*", "sqs:SendMessage") for action in listed(statement["Action"])}


def allowed(function, resource):
    """The actions that a function's own policy allows on a resource."""
    (policy,) = properties(function["Role"])["Policies"]
    granted = [s for s in statements(policy["PolicyDocument"]) if resource in listed(s["Resource"])]
    return {action for statement in granted for action in actions_of(statement)}


FUNCTIONS = of_type("Lambda::Function")
MAPPINGS = of_type("Lambda::EventSourceMapping")
STREAM = MAPPINGS["DispatcherFunctionOutbox"]
QUEUE_MAPPINGS = {name: mapping for name, mapping in MAPPINGS.items() if mapping is not STREAM}
each_queue_mapping = pytest.mark.parametrize("mapping", QUEUE_MAPPINGS.values(), ids=list(QUEUE_MAPPINGS))


@pytest.mark.parametrize("example", [None, *EXAMPLES], ids=lambda path: path.stem if path else "defaults")
def test_it_lints_clean(example, tmp_path):
    template = copy.deepcopy(TEMPLATE)
    for name, value in (yaml_parse(example.read_text()) if example else {}).items():
        template["Parameters"][name]["Default"] = value
    (tmp_path / "template.json").write_text(json.dumps(template))
    lint = subprocess.run(
        ["cfn-lint", "--region", REGION, "--template", "template.json"], cwd=tmp_path, capture_output=True
    )
    assert lint.returncode == 0, lint.stdout.decode()


def test_every_binary_is_a_function():
    built = {RESOURCES[name]["Metadata"]["BuildProperties"]["Binary"] for name in FUNCTIONS}
    assert built == {path.stem for path in (ROOT / "functions/src/bin").iterdir()}


def test_each_function_runs_its_own_part_of_the_shared_binary():
    parts = {name: function["Environment"]["Variables"].get("ULAK_FUNCTION") for name, function in FUNCTIONS.items()}
    assert parts.pop("ReceiverFunction") is None
    assert parts == {name: name.removesuffix("Function").lower() for name in parts}


@pytest.mark.parametrize("changed", ["shared/core/src/lib.rs", "Cargo.lock", "Cargo.toml"])
def test_sams_cache_sees_a_change_outside_the_functions_folder(changed, tmp_path):
    subprocess.run(["cp", "-a", "functions", "shared", "Cargo.lock", "Cargo.toml", tmp_path], cwd=ROOT, check=True)
    script = "from samcli.lib.utils.hash import dir_checksum; print(dir_checksum('functions'))"
    checksum = [Path(os.environ["SAM"]).with_name("python"), "-c", script]
    before = subprocess.check_output(checksum, cwd=tmp_path)
    (tmp_path / changed).write_text("")
    assert subprocess.check_output(checksum, cwd=tmp_path) != before


def test_a_new_account_needs_no_parameter_and_reserves_no_concurrency():
    assert [name for name, parameter in TEMPLATE["Parameters"].items() if "Default" not in parameter] == []
    assert TEMPLATE["Parameters"]["ReceiverReservedConcurrency"]["Default"] == 0
    reserved = [f["ReservedConcurrentExecutions"] for f in FUNCTIONS.values() if "ReservedConcurrentExecutions" in f]
    assert [value["Fn::If"][::2] for value in reserved] == [["ReservesConcurrency", {"Ref": "AWS::NoValue"}]]


def test_nothing_has_a_name_that_a_second_stack_would_clash_with():
    for name, resource in RESOURCES.items():
        kind = resource["Type"].split("::")[-1]
        # The first three need not be unique in a Region, and the access log's name has the stack's id.
        if kind not in ("Api", "Stage", "Alias") and name != "IngestAccessLogs":
            assert not {"Name", f"{kind}Name"} & set(resource.get("Properties", {})), name
    assert not any("Export" in output for output in TEMPLATE["Outputs"].values())


@pytest.mark.parametrize("mapping", MAPPINGS.values(), ids=list(MAPPINGS))
def test_reported_failures_are_not_deleted(mapping):
    assert mapping["FunctionResponseTypes"] == ["ReportBatchItemFailures"]


@each_queue_mapping
def test_a_message_stays_hidden_for_six_timeouts(mapping):
    timeout = FUNCTIONS[function_of(mapping)]["Timeout"]
    assert properties(mapping["EventSourceArn"])["VisibilityTimeout"] >= 6 * timeout


@each_queue_mapping
def test_a_consumer_is_dead_before_its_lease_lapses(mapping):
    assert FUNCTIONS[function_of(mapping)]["Timeout"] <= 50


@each_queue_mapping
def test_a_consumer_is_capped_and_needs_no_batching_window(mapping):
    if "ProvisionedPollerConfig" in mapping:
        assert "MaximumPollers" in mapping["ProvisionedPollerConfig"] and "ScalingConfig" not in mapping
    else:
        table, _, consumer = mapping["ScalingConfig"]["MaximumConcurrency"]["Fn::FindInMap"]
        for capacity in TEMPLATE["Parameters"]["Capacity"]["AllowedValues"]:
            assert 2 <= TEMPLATE["Mappings"][table][capacity][consumer] <= 1000
    assert mapping["BatchSize"] <= 10  # AWS demands a batching window for more.


@each_queue_mapping
def test_a_consumer_may_poll_its_queue(mapping):
    actions = allowed(FUNCTIONS[function_of(mapping)], mapping["EventSourceArn"])
    assert actions >= {"sqs:ReceiveMessage", "sqs:DeleteMessage", "sqs:GetQueueAttributes"}


def test_loop_detection_is_off_exactly_where_a_function_feeds_its_own_queue():
    feeding = {
        function_of(mapping)
        for mapping in QUEUE_MAPPINGS.values()
        if "sqs:SendMessage" in allowed(FUNCTIONS[function_of(mapping)], mapping["EventSourceArn"])
    }
    assert feeding == {"ProcessorFunction", "DelivererFunction", "WorkerFunction"}
    assert {name for name, function in FUNCTIONS.items() if function.get("RecursiveLoop") == "Allow"} == feeding


def test_the_stream_skips_no_row_and_no_row_blocks_it():
    assert STREAM["StartingPosition"] == "TRIM_HORIZON"
    assert STREAM["BisectBatchOnFunctionError"] is True
    assert 0 < STREAM["MaximumRetryAttempts"] <= 10
    assert 60 <= STREAM["MaximumRecordAgeInSeconds"] < 86400
    patterns = [json.loads(each["Pattern"]) for each in STREAM["FilterCriteria"]["Filters"]]
    assert patterns == [{"eventName": ["INSERT", "MODIFY"]}]


def test_the_dispatcher_may_poll_the_stream_and_report_what_it_gave_up_on():
    dispatcher = FUNCTIONS["DispatcherFunction"]
    polling = {"dynamodb:DescribeStream", "dynamodb:GetRecords", "dynamodb:GetShardIterator"}
    assert allowed(dispatcher, STREAM["EventSourceArn"]) == polling
    assert allowed(dispatcher, STREAM["DestinationConfig"]["OnFailure"]["Destination"]) == {"sqs:SendMessage"}


def test_an_operator_may_count_the_streams_shards():
    grants = statements(RESOURCES["OperatePolicy"]["Properties"]["PolicyDocument"])
    (resource,) = [grant["Resource"] for grant in grants if "dynamodb:DescribeStream" in actions_of(grant)]
    assert resource == STREAM["EventSourceArn"]


def test_the_dispatcher_can_reach_no_table():
    for table in of_type("DynamoDB::Table"):
        assert allowed(FUNCTIONS["DispatcherFunction"], {"Fn::GetAtt": [table, "Arn"]}) == set()


def test_every_queue_has_dead_letters_that_are_kept_and_watched():
    queues = of_type("SQS::Queue")
    dead = {name for name in queues if name.endswith("DeadLetters")}
    for name in queues.keys() - dead:
        assert name_in(queues[name]["RedrivePolicy"]["deadLetterTargetArn"]) in dead
    assert {queues[name]["MessageRetentionPeriod"] for name in dead | {"AppQueue"}} == {14 * 86400}
    alarms = of_type("CloudWatch::Alarm").values()
    depths = [alarm for alarm in alarms if alarm.get("MetricName") == "ApproximateNumberOfMessagesVisible"]
    assert {name_in(alarm["Dimensions"][0]["Value"]) for alarm in depths} == dead


@pytest.mark.parametrize(
    "name",
    ["Table", "OutboxTable", "Bucket", "KeyRing", "AppQueue", "AppDeadLetters", "PublishQueue", "PublishDeadLetters"],
)
def test_data_outlives_the_stack(name):
    policies = [RESOURCES[name][kind] for kind in ("DeletionPolicy", "UpdateReplacePolicy")]
    assert policies[0] in ("Retain", "RetainExceptOnCreate") and policies[1] == "Retain"


def test_a_first_deploy_rolls_back_without_deleting_what_may_be_protected():
    protectable = [r for r in RESOURCES.values() if "DeletionProtectionEnabled" in r.get("Properties", {})]
    assert [resource["DeletionPolicy"] for resource in protectable] == ["Retain", "Retain"]


def test_the_access_log_needs_no_room_in_the_regions_policy_and_its_name_is_this_stacks_own():
    name, variables = RESOURCES["IngestAccessLogs"]["Properties"]["LogGroupName"]["Fn::Sub"]
    assert name.startswith("/aws/vendedlogs/") and "${Uuid}" in name
    assert variables == {"Uuid": {"Fn::Select": [2, {"Fn::Split": ["/", {"Ref": "AWS::StackId"}]}]}}


def test_the_access_log_holds_no_part_of_a_url():
    settings = RESOURCES["IngestStage"]["Properties"]["AccessLogSettings"]["Fn::If"][1]
    logged = {value.removeprefix("$context.") for value in json.loads(settings["Format"]).values()}
    assert logged == {"requestTime", "status", "error.message", "identity.sourceIp", "requestId"}


def test_the_dashboard_shows_each_indexs_throttling():
    dashboard = RESOURCES["Dashboard"]["Properties"]["DashboardBody"]["Fn::Sub"][0]
    shown = re.findall(r'"GlobalSecondaryIndexName", "(\w+)"', dashboard)
    assert shown == [index["IndexName"] for index in RESOURCES["Table"]["Properties"]["GlobalSecondaryIndexes"]]


def updated_before(name):
    """The functions and roles that CloudFormation finishes before it starts on this one."""
    direct = set(listed(RESOURCES[name].get("DependsOn", [])))
    if name in FUNCTIONS:
        direct.add(name_in(FUNCTIONS[name]["Role"]))
    return direct.union(*map(updated_before, direct))


@pytest.mark.parametrize("name", sorted(FUNCTIONS.keys() - {"WorkerFunction"}))
def test_a_function_is_updated_after_those_that_consume_what_it_writes(name):
    """The worker is left out. It and the other consumers feed each other, so one must lead."""
    function = FUNCTIONS[name]
    fed = [m for m in QUEUE_MAPPINGS.values() if "sqs:SendMessage" in allowed(function, m["EventSourceArn"])]
    if "dynamodb:PutItem" in allowed(function, {"Fn::GetAtt": ["OutboxTable", "Arn"]}):
        fed.append(STREAM)
    assert set(map(function_of, fed)) - {name} <= updated_before(name)


def test_in_a_restore_no_function_leaves_the_former_table_while_another_may_write_to_it():
    """Otherwise the receiver could accept an event into a table that the processor no longer reads."""
    users = [name for name, function in FUNCTIONS.items() if allowed(function, {"Fn::GetAtt": ["Table", "Arn"]})]
    roles = {name_in(FUNCTIONS[name]["Role"]) for name in users}
    assert len(roles) == 9
    for name in users:
        assert roles <= updated_before(name), name


def test_tables_can_be_restored():
    for table in of_type("DynamoDB::Table").values():
        assert table["PointInTimeRecoverySpecification"] == {"PointInTimeRecoveryEnabled": True}


def test_an_upgrade_does_not_replace_the_key_ring():
    """CloudFormation generates the secret anew when this changes, and every sealed secret would be lost."""
    assert RESOURCES["KeyRing"]["Properties"]["GenerateSecretString"] == {
        "SecretStringTemplate": "{}",
        "GenerateStringKey": "1",
        "PasswordLength": 64,
        "ExcludePunctuation": True,
    }


def test_a_deploy_rotates_nothing():
    schedules = of_type("SecretsManager::RotationSchedule").values()
    assert [schedule["RotateImmediatelyOnUpdate"] for schedule in schedules] == [False, False]


def test_each_api_is_throttled_apart():
    stages = of_type("ApiGatewayV2::Stage").values()
    assert {name_in(s["ApiId"]): name_in(s["DefaultRouteSettings"]["ThrottlingRateLimit"]) for s in stages} == {
        "IngestApi": "IngestRateLimit",
        "ManagementApi": "ApiRateLimit",
    }


def test_each_function_has_its_own_role_and_logs_that_expire():
    assert len({name_in(function["Role"]) for function in FUNCTIONS.values()}) == len(FUNCTIONS)
    for function in FUNCTIONS.values():
        assert "RetentionInDays" in properties(function["LoggingConfig"]["LogGroup"])


def test_lambdas_own_lines_are_dropped_and_those_of_metrics_are_not():
    """Lambda takes a line without a level, such as one of metrics, for INFO."""
    for function in FUNCTIONS.values():
        settings = [function["LoggingConfig"][name] for name in ("LogFormat", "SystemLogLevel", "ApplicationLogLevel")]
        assert settings == ["JSON", "WARN", "INFO"]


def test_policies_name_their_actions_and_resources():
    inline = [policy for role in of_type("IAM::Role").values() for policy in role["Policies"]]
    for policy in [*inline, *of_type("IAM::ManagedPolicy").values()]:
        for statement in statements(policy["PolicyDocument"]):
            actions = actions_of(statement)
            assert not any("*" in action for action in actions)
            if "NotResource" in statement:
                assert actions == {"sts:AssumeRole"}  # Subscribers' roles cannot be known beforehand.
            elif "*" in listed(statement["Resource"]):
                unscoped = {action for action in actions if not action.startswith(("xray:", "ec2:"))}
                of_the_account = {"cloudwatch:GetMetricData", "lambda:GetAccountSettings", "ses:GetAccount"}
                assert unscoped <= {"dynamodb:ListStreams", *of_the_account}
    for role in of_type("IAM::Role").values():
        assert all(name_in(arn) in RESOURCES for arn in switched_on(role["ManagedPolicyArns"]))


def test_the_worker_may_mail_from_the_given_address_only():
    (policy,) = RESOURCES["WorkerRole"]["Properties"]["Policies"]
    (grant,) = [s for s in statements(policy["PolicyDocument"]) if "ses:SendEmail" in actions_of(s)]
    assert {"Fn::Sub": "arn:${AWS::Partition}:ses:${AWS::Region}:${AWS::AccountId}:identity/*"} in grant["Resource"]
    assert grant["Condition"] == {"StringEquals": {"ses:FromAddress": {"Ref": "MailFrom"}}}


def test_whoever_reads_bodies_can_tell_that_one_is_missing():
    """Without ListBucket, S3 answers for a missing key with 403."""
    readers = [f for f in FUNCTIONS.values() if "s3:GetObject" in allowed(f, {"Fn::Sub": "${Bucket.Arn}/*"})]
    assert readers
    for function in readers:
        assert allowed(function, {"Fn::GetAtt": ["Bucket", "Arn"]}) == {"s3:ListBucket"}


def test_only_the_api_and_the_rotator_read_the_api_key():
    readers = {name for name, function in FUNCTIONS.items() if allowed(function, {"Fn::GetAtt": ["ApiKey", "Id"]})}
    assert readers == {"ApiFunction", "RotatorFunction"}


def test_the_code_reads_every_variable_that_the_template_sets():
    readers = ("shared/store/src/config.rs", "shared/store/src/aws/lambda/mod.rs", "functions/src/bin/backend.rs")
    config = "".join((ROOT / path).read_text() for path in readers)
    given = {name for function in FUNCTIONS.values() for name in function["Environment"]["Variables"]}
    assert given == set(re.findall(r'"(ULAK_[A-Z_]+)"', config))


def test_alarms_and_the_dashboard_use_metrics_that_the_code_has():
    widgets = json.loads(RESOURCES["Dashboard"]["Properties"]["DashboardBody"]["Fn::Sub"][0])["widgets"]
    used = {metric[1] for widget in widgets for metric in widget["properties"]["metrics"] if metric[0] == "Ulak"}
    used |= set(re.findall(r'"MetricName": "(\w+)", "Namespace": "Ulak"', json.dumps(RESOURCES, sort_keys=True)))
    source = (ROOT / "shared/store/src/metrics.rs").read_text()
    assert used == set(re.findall(r"^    (\w+),$", source, re.MULTILINE))


def test_every_alarm_pages_and_has_a_runbook_entry():
    alarms = of_type("CloudWatch::Alarm")
    entries = set()
    for name, alarm in alarms.items():
        assert alarm["AlarmActions"] == [{"Ref": "AlarmTopic"}]
        entry = "TableThrottledAlarm" if alarm["Namespace"] == "AWS/DynamoDB" else name
        assert f"{entry} in docs/reference/operate.md" in alarm["AlarmDescription"]
        entries.add(entry)
    manual = (ROOT / "docs/reference/operate.md").read_text()
    assert set(re.findall(r"^### (\w+Alarm)$", manual, re.MULTILINE)) == entries


def test_the_manual_explains_every_parameter_and_output():
    manual = (ROOT / "docs/reference/stack.md").read_text()
    assert [name for name in [*TEMPLATE["Parameters"], *TEMPLATE["Outputs"]] if f"`{name}`" not in manual] == []
