#!/bin/bash
# The pre-provision command for `vm-test`. Its output imitates an error from installimage.
echo 'ERROR: output of the pre-provision command'
