// Runs in_pyodide.py in Pyodide. .ci/browser has installed the packages into ./site.
import { loadPyodide } from "pyodide";

const pyodide = await loadPyodide();
pyodide.FS.mkdir("/host");
pyodide.FS.mount(pyodide.FS.filesystems.NODEFS, { root: process.cwd() }, "/host");
process.exitCode = pyodide.runPython(`
import sys
sys.path.append("/host/site")
import pytest
int(pytest.main(["/host/in_pyodide.py", "-q", "--capture=sys", "-Wignore:tqdm"]))
`);
