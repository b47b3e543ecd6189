from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("agents", "0008_day_totals"),
    ]

    operations = [
        migrations.AddField(
            model_name="agent",
            name="has_moved",
            field=models.BooleanField(default=False),
        ),
        migrations.RunSQL(
            "UPDATE agents_agent SET has_moved = TRUE WHERE id IN (SELECT agent_id FROM agents_brokertoken)",
            migrations.RunSQL.noop,
        ),
    ]
