import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("agents", "0006_tally_zone"),
    ]

    operations = [
        migrations.AddField(
            model_name="agent",
            name="is_broker",
            field=models.BooleanField(default=False),
        ),
        migrations.AddField(
            model_name="process",
            name="is_brokered",
            field=models.BooleanField(default=False),
        ),
        migrations.AddField(
            model_name="process",
            name="served",
            field=models.JSONField(default=dict),
        ),
        migrations.CreateModel(
            name="BrokerToken",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("digest", models.CharField(max_length=64, unique=True)),
                ("issued_at", models.DateTimeField()),
                ("senders", models.JSONField(default=list)),
                (
                    "agent",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="broker_token",
                        to="agents.agent",
                    ),
                ),
                (
                    "broker",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="agents.agent",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="UnpairedCall",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("call", models.CharField(max_length=32)),
                ("is_from_broker", models.BooleanField()),
                ("arrived_at", models.DateTimeField(db_index=True)),
                ("is_overdue", models.BooleanField(default=False)),
                (
                    "agent",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="unpaired_calls",
                        to="agents.agent",
                    ),
                ),
            ],
            options={
                "indexes": [models.Index(fields=["agent", "call"], name="unpaired_by_call")],
            },
        ),
    ]
