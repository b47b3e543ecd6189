from typing import Any

import django.db.models.deletion
from django.db import migrations, models

import console.core.encryption


def mark_patched_runs(apps: Any, schema_editor: object) -> None:
    runs = apps.get_model("agents", "Verification").objects
    for pk, checks in list(runs.values_list("pk", "check_results")):
        if {check["status"] for check in checks if check["name"].startswith("probe.")} == {"pass"}:
            runs.filter(pk=pk).update(is_patched=True)


class Migration(migrations.Migration):
    dependencies = [
        ("agents", "0004_observation_and_kinship"),
    ]

    operations = [
        migrations.AddField(
            model_name="process",
            name="grants",
            field=models.JSONField(default=list),
        ),
        migrations.AddField(
            model_name="verification",
            name="is_patched",
            field=models.BooleanField(default=False),
        ),
        migrations.CreateModel(
            name="DebugGrant",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("uid", models.CharField(max_length=32, unique=True)),
                ("member", models.CharField(max_length=512)),
                ("level", models.CharField(max_length=16)),
                ("reason", console.core.encryption.EncryptedTextField()),
                ("granted_by", models.CharField(max_length=150)),
                ("granted_at", models.DateTimeField()),
                ("ends_at", models.DateTimeField()),
                ("ended_by", models.CharField(blank=True, max_length=150)),
                (
                    "agent",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="debug_grants",
                        to="agents.agent",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Drill",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("request", models.CharField(max_length=32)),
                ("at", models.DateTimeField()),
                ("check_results", models.JSONField()),
                (
                    "agent",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="drills", to="agents.agent"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Request",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("kind", models.CharField(choices=[("verify", "Verify"), ("drill", "Drill")], max_length=8)),
                ("uid", models.CharField(max_length=32, unique=True)),
                ("at", models.DateTimeField()),
                ("processes", models.PositiveIntegerField(default=1)),
                (
                    "agent",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="requests",
                        to="agents.agent",
                    ),
                ),
            ],
        ),
        migrations.RunPython(mark_patched_runs, migrations.RunPython.noop),
    ]
