#!/bin/bash
# The pre-provision command of the machine tier. Its line looks like one of installimage's errors.
echo 'ERROR: output of the pre-provision command'
