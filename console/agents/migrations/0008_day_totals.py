import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("agents", "0007_brokers"),
    ]

    operations = [
        migrations.CreateModel(
            name="DayTotal",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "outcome",
                    models.CharField(
                        choices=[("call", "Call"), ("paid_chat", "Paid Chat"), ("refusal", "Refusal")],
                        max_length=16,
                    ),
                ),
                ("day", models.DateField()),
                ("trigger", models.CharField(blank=True, max_length=16)),
                ("granted", models.CharField(blank=True, max_length=16)),
                ("reason", models.CharField(blank=True, max_length=64)),
                ("count", models.PositiveBigIntegerField()),
            ],
        ),
        migrations.RemoveIndex(
            model_name="tally",
            name="tally_by_peer",
        ),
        migrations.AddIndex(
            model_name="tally",
            index=models.Index(fields=["peer", "outcome", "day"], name="tally_by_peer_and_day"),
        ),
        migrations.AddField(
            model_name="daytotal",
            name="agent",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="agents.agent",
            ),
        ),
        migrations.AddConstraint(
            model_name="daytotal",
            constraint=models.UniqueConstraint(
                fields=("outcome", "day", "agent", "trigger", "granted", "reason"), name="one_total_per_kind"
            ),
        ),
        migrations.RunSQL(
            'INSERT INTO agents_daytotal (outcome, day, agent_id, "trigger", granted, reason, count) '
            'SELECT outcome, day, agent_id, "trigger", granted, reason, sum(count) FROM agents_tally '
            "GROUP BY 1, 2, 3, 4, 5, 6",
            migrations.RunSQL.noop,
        ),
    ]
