import shlex

import pytest

from hostlatch.wrap.naming import default_name

NAMES = {
    "/usr/bin/tensorboard --logdir x": "tensorboard",
    "python3.12 -u -X dev -m mlflow ui": "mlflow",
    "python 'demos/My App.py'": "My-App",
    "python -m http.server": "http.server",
    "python -c 'import x'": "python",
    "python serve.py": "serve",
    "node server.js": "server",
    "npx vite": "vite",
    "npx --yes vite@6 --port 1": "vite",
    "npx -p @angular/cli ng serve": "ng",
    "npx @11ty/eleventy@3 --serve": "eleventy",
    "npx serve": "serve",
    "npm exec -- vite": "vite",
    "npm run dev": "project",
    "pnpm start": "project",
    "yarn storybook": "storybook",
    "uv run x": "x",
    "uv run --with jupyter --python 3.12 jupyter lab": "jupyter",
    "uv run python -m mkdocs serve": "mkdocs",
    "uv tool run 'marimo[sql]==1' edit": "marimo",
    "uvx --from=jupyterlab jupyter-lab": "jupyter-lab",
    "conda run -n ml streamlit run app.py": "streamlit",
    "env A=1 poetry run gradio app.py": "gradio",
    "sh -c 'exec mlflow server'": "mlflow",
    "sh -c 'cd docs && make'": "sh",
    'sh -c "\'"': "sh",
    "uv": "uv",
}


@pytest.mark.parametrize(("command", "name"), NAMES.items())
def test_the_default_name(command, name, scratch, monkeypatch):
    (scratch / "project").mkdir()
    monkeypatch.chdir(scratch / "project")
    assert default_name(shlex.split(command)) == name
