"""What holds the data. All of it outlives the stack."""

from aws_cdk import Duration, RemovalPolicy
from aws_cdk import aws_dynamodb as dynamodb
from aws_cdk import aws_s3 as s3
from aws_cdk import aws_secretsmanager as secretsmanager
from constructs import Construct

from infra.choices import Choices
from infra.emulator import unless_emulated
from infra.nag import excuse

INDEXES = ("gsi1", "gsi2")
#: An object, and its earlier versions. A queued message's body must outlast its dead letter.
_DAYS_KEPT = {
    "data/": (None, 35),
    "work/bundles/": (None, 1),
    "work/transit/": (1, 1),
    "work/messages/": (30, 1),
}


def _key(name: str) -> dynamodb.Attribute:
    return dynamodb.Attribute(name=name, type=dynamodb.AttributeType.STRING)


class Storage(Construct):
    def __init__(self, scope: Construct, choices: Choices) -> None:
        super().__init__(scope, "Storage")
        self.table: dynamodb.ITable
        self.bucket: s3.IBucket
        if choices.table and choices.bucket:
            self.table = dynamodb.Table.from_table_name(self, "Table", choices.table)
            self.bucket = s3.Bucket.from_bucket_name(self, "Bucket", choices.bucket)
        else:
            self.table, self.bucket = self._table(), self._bucket()
        self.key_secret_arn = choices.key_secret or unless_emulated(
            self, self._key_secret().secret_arn, "arn:aws:secretsmanager:::secret:emulated"
        )

    def _key_secret(self) -> secretsmanager.Secret:
        """It has no name of ours, which a retained one would keep from the next stack."""
        secret = secretsmanager.Secret(
            self,
            "KeySecret",
            description="Agent Recall encrypts the keys of model providers with this.",
            generate_secret_string=secretsmanager.SecretStringGenerator(
                password_length=64, exclude_punctuation=True
            ),
            removal_policy=RemovalPolicy.RETAIN_ON_UPDATE_OR_DELETE,
        )
        excuse(secret, "SMG4", "With a new value, the keys in the table could not be read.")
        return secret

    def _table(self) -> dynamodb.Table:
        table = dynamodb.Table(
            self,
            "Table",
            partition_key=_key("pk"),
            sort_key=_key("sk"),
            billing_mode=dynamodb.BillingMode.PAY_PER_REQUEST,
            time_to_live_attribute="expires",
            point_in_time_recovery_specification=dynamodb.PointInTimeRecoverySpecification(
                point_in_time_recovery_enabled=True
            ),
            removal_policy=RemovalPolicy.RETAIN_ON_UPDATE_OR_DELETE,
        )
        for name in INDEXES:
            table.add_global_secondary_index(
                index_name=name, partition_key=_key(f"{name}pk"), sort_key=_key(f"{name}sk")
            )
        return table

    def _bucket(self) -> s3.Bucket:
        days = Duration.days
        bucket = s3.Bucket(
            self,
            "Bucket",
            versioned=True,
            lifecycle_rules=[
                s3.LifecycleRule(
                    prefix=prefix,
                    noncurrent_version_expiration=days(earlier),
                    expiration=days(current) if current else None,
                    expired_object_delete_marker=None if current else True,
                )
                for prefix, (current, earlier) in _DAYS_KEPT.items()
            ],
            enforce_ssl=True,
            encryption=s3.BucketEncryption.S3_MANAGED,
            block_public_access=s3.BlockPublicAccess.BLOCK_ALL,
            removal_policy=RemovalPolicy.RETAIN_ON_UPDATE_OR_DELETE,
        )
        excuse(bucket, "S1", "Only the functions reach this bucket, and they have logs of their own.")
        return bucket
