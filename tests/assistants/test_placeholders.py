import pytest

from semio_runtime import Semio
from semio_runtime.assistants.placeholders import mask


@pytest.fixture(scope="module")
def masked(tmp_path_factory):
    workspace = Semio.init(tmp_path_factory.mktemp("placeholders") / "workspace").workspace
    return lambda sentence: mask(sentence, workspace.catalog, workspace.settings)


@pytest.mark.parametrize(
    ("sentence", "sent"),
    [
        ("Invoice ada@example.com.", "Invoice $email."),
        ("move ada@example.com to <b+x@example.com>, not ADA@example.com", "move $email to <$email_2>, not $email"),
        ("find 'ada@example.com' and o'neil@example.com's boss", "find '$email' and $email_2's boss"),
        ("find ada\u200b@example.com or ben\uff20example.com", "find $email or $email_2"),
        ("find ada%40example.com", "find $email"),
        ("call +44 20 7946 0958 or (202) 555-0100 or 2025550101", "call $phone or $phone_2 or $number"),
        ("card 4242 4242 4242 4242, ssn 078-05-1120", "card $number, ssn $number_2"),
        ("pay to DE89 3704 0044 0532 0130 00 today", "pay to $number today"),
        ("Bill Ada Lovelace in Stripe", "Bill $name in Stripe"),
        ("Ada's lead. Lovelace too", "$name's lead. $name_2 too"),
        ("Look up the Lead of Bill Page", "Look up the Lead of $name"),
        ("invoice Bill in Stripe", "invoice $name in Stripe"),
        ("the lead named ada, Dr. o'brien and ÉLODIE", "the lead named $name, Dr. $name_2 and $name_3"),
        ("invoice lovelace, ada.lovelace@example.com", "invoice $name, $email"),
        ("find 田中太郎", "find $name"),
        ('note "owes for therapy" from https://example.com/u/ada.', "note $text from $url."),
    ],
)
def test_personal_values_become_placeholders(masked, sentence, sent):
    assert masked(sentence).text == sent


@pytest.mark.parametrize(
    "sentence",
    [
        "Invoice this lead in Stripe if they are qualified",
        "Look up the QuickBooks customer, then copy it to HubSpot",
        "charge $1,200.50 or 1200000.00 EUR by 2030-01-31 under INV-1001",
        "I want a crm.lead@1 if it isn't the lead's owner",
    ],
)
def test_what_the_model_needs_is_kept(masked, sentence):
    assert masked(sentence).text == sentence


def test_a_placeholder_has_a_type(masked):
    assert masked("give ada@example.com +1 202 555 0100").placeholders == {
        "email": "core.email@1",
        "phone": "core.phone@1",
    }
