@load ./xmlrpc
@load ./tcpros
@load ./second-leg
@load-sigs ./dpd.sig
