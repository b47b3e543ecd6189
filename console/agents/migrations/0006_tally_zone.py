from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("agents", "0005_requests_and_grants"),
    ]

    operations = [
        migrations.AddField(
            model_name="agent",
            name="tally_zone",
            field=models.CharField(default="UTC", max_length=64),
        ),
    ]
