// Each release has a modfile of its own. This one only marks the root of the module.
module github.com/preadmit/preadmit/tools/releases
