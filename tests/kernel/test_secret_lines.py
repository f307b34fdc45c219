import pytest

from agent_recall.kernel import rule_files, skill_folder
from agent_recall.kernel.errors import Invalid
from agent_recall.kernel.secret_lines import secret_line, without_secrets

NOISE = "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8"
FRONT = "---\nname: api\ndescription: Call it.\n---\n"
EXAMPLES = """\
api_key="your-key"
client = OpenAI(api_key="YOUR_API_KEY")
export OPENAI_API_KEY="sk-..."
export ANTHROPIC_API_KEY=sk-ant-api03-xxxxxxxxxxxxxxxxxxxx
export GITHUB_TOKEN=ghp_xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx
SLACK_BOT_TOKEN=xoxb-your-bot-token
curl -H "Authorization: Bearer $TOKEN" -H "Authorization: Bearer YOUR_TOKEN"
Authorization: Bearer eyJhbGciOiJIUzI1NiIsInR5cCI6IkpXVCJ9...
postgres://user:password@localhost:5432/db
AWS_ACCESS_KEY_ID=AKIAIOSFODNN7EXAMPLE
AWS_SECRET_ACCESS_KEY=wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY
qpdf --password=mypassword --decrypt a.pdf
connect(api_key=args.api_key, password=password)
ENV_API_KEY = "OPENAI_API_KEY"
Item(secret_key="internal")
route.fulfill({ token: 'mock-token' })
fetch(url, { credentials: "same-origin" })
Never commit a file that begins with -----BEGIN RSA PRIVATE KEY-----
""".splitlines()
SECRETS = [
    f"ghp_{NOISE}",
    f'api_key="{NOISE}"',
    f'api_key="example-{NOISE}"',
    f'api_key="your key is ghp_{NOISE}"',
    f"api_key=sk-{NOISE[:9]}xxxx{NOISE[9:]}",
    f"The key is sk-{NOISE}...",
    'token="qzhvkwpxmdrtbnlsjgfc"',
    'token="example-9f86d081884c7d65"',
    'password="sunflower"',
    "password: MyPassword2024!",
    "postgres://app:hunter22@db/x",
    f"redis://user:password@one,redis://user:{NOISE}@two",
    "AKIA" + "Q3EGRT5ZW7YUN2MB",
    f"-----BEGIN PRIVATE KEY-----\n{NOISE}\n-----END PRIVATE KEY-----",
    f"-----BEGIN CERTIFICATE-----\n-----BEGIN EC PRIVATE KEY-----\\n{NOISE}",
    "<private>My salary</private>",
]


@pytest.mark.parametrize(
    "example", [*EXAMPLES, f"-----BEGIN CERTIFICATE-----\n{NOISE}\n-----END CERTIFICATE-----"]
)
def test_an_example_is_no_secret_and_hides_none(example):
    skill_folder.examine({"SKILL.md": f"{FRONT}{example}\n".encode()}, None)
    rule_files.check_content(example.encode())
    assert without_secrets(example) == example
    assert secret_line(f"{example}\nTOKEN=ghp_{NOISE}")


@pytest.mark.parametrize("secret", SECRETS)
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_skills_and_rules_name_the_same_line(secret, end):
    data = f"{FRONT}{EXAMPLES[0]}\n{secret}\n".replace("\n", end).encode()

    with pytest.raises(Invalid, match=r"SKILL\.md, line 6\."):
        skill_folder.examine({"SKILL.md": data}, None)
    with pytest.raises(Invalid, match="Line 6 "):
        rule_files.check_content(data)


def test_a_binary_file_is_stopped_for_a_key_and_not_for_a_chance_address():
    image = b"\x89PNG://\x07\x90:W\xbeZ@ \x97"
    skill_folder.examine({"SKILL.md": FRONT.encode(), "a.png": image}, None)

    for secret in (f"ghp_{NOISE}", "postgres://app:hunter22@db"):
        with pytest.raises(Invalid, match=r"secret in a\.png"):
            skill_folder.examine({"SKILL.md": FRONT.encode(), "a.png": image + secret.encode() + b"\0"}, None)
