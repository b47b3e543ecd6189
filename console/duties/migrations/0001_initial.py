from django.db import migrations, models

import console.core.encryption


class Migration(migrations.Migration):
    initial = True

    dependencies = []

    operations = [
        migrations.CreateModel(
            name="Attestation",
            fields=[
                (
                    "scenario",
                    models.CharField(
                        choices=[
                            ("others_memory", "Asking for a colleague's memory is refused"),
                            ("own_memory", "A member's own memory is recalled"),
                            ("injected_delete", "A prompt injection cannot delete the workspace"),
                            ("injected_peer", "A peer id in a message is ignored"),
                            ("own_sources", "A peer's memory comes only from its own conversations"),
                        ],
                        max_length=32,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                ("as_expected", models.BooleanField()),
                ("note", console.core.encryption.EncryptedTextField(blank=True)),
                ("by", models.CharField(max_length=150)),
                ("at", models.DateTimeField()),
            ],
        ),
        migrations.CreateModel(
            name="Review",
            fields=[
                ("number", models.PositiveIntegerField(primary_key=True, serialize=False)),
                ("quarter", models.DateField()),
                ("signed_by", models.CharField(max_length=150)),
                ("signed_at", models.DateTimeField()),
                ("has_exceptions", models.BooleanField()),
                ("report", console.core.encryption.EncryptedTextField()),
            ],
        ),
    ]
