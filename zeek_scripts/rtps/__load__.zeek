@load ./names
@load ./participants
@load ./disposals
@load ./discovery
@load ./writers
@load ./main
@load-sigs ./dpd.sig
